// Package background starts the jobs that only make later compiles faster.
package background

// Prefix starts the first argument of a process that is such a job.
const Prefix = "__background-"
