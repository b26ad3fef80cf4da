package config

// belongsToAnother is false, because Windows keeps each user's cache directory private.
func belongsToAnother(string) bool { return false }
