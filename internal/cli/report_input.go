package cli

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"runtime/debug"

	"github.com/spf13/cobra"

	"github.com/kernkiln/kernkiln/internal/occupancy"
	"github.com/kernkiln/kernkiln/internal/report"
	"github.com/kernkiln/kernkiln/internal/report/compile"
)

// kernelSelection is the flags with which report, extract, diff and check choose kernels.
type kernelSelection struct {
	archs  []string
	kernel string
}

func (s *kernelSelection) addFlags(cmd *cobra.Command) {
	cmd.Flags().StringSliceVar(&s.archs, "arch", nil, "only these `architectures`, such as sm_80,sm_90")
	cmd.Flags().StringVar(&s.kernel, "kernel", "", "only kernels whose name has this `text` or regular expression")
}

// kernelSource reads the kernels that report, diff and check work on.
type kernelSource struct {
	kernelSelection
	launch    report.Launch
	ptxasLogs []string
}

func (s *kernelSource) addFlags(cmd *cobra.Command) {
	s.kernelSelection.addFlags(cmd)
	cmd.Flags().Int64Var(&s.launch.BlockSize, "block-size", 0, "`threads` in a block, for occupancy (default: the kernel's launch bound, else 256)")
	cmd.Flags().Int64Var(&s.launch.DynamicShared, "dynamic-shared", 0, "`bytes` of dynamic shared memory in a block, for occupancy")
}

func (s *kernelSource) addLogFlag(cmd *cobra.Command) {
	cmd.Flags().StringArrayVar(&s.ptxasLogs, "ptxas-log", nil, "take unknown spills from this `file` of ptxas -v output, such as a build log")
}

func (s *kernelSource) validate() (report.Archs, error) {
	if s.launch.BlockSize < 0 || s.launch.BlockSize > occupancy.MaxBlockSize {
		return nil, fmt.Errorf("--block-size is %d; a block has 1 to %d threads", s.launch.BlockSize, occupancy.MaxBlockSize)
	}
	if s.launch.DynamicShared < 0 || s.launch.DynamicShared > 1<<30 {
		return nil, fmt.Errorf("--dynamic-shared is %d; want bytes, from 0 to 1 GiB", s.launch.DynamicShared)
	}
	return report.ParseArchs(s.archs)
}

// softMemoryLimit has the collector free one very large cubin before the next is unpacked.
const softMemoryLimit = 400 << 20

// read returns the selected kernels of some files. With none it also says why.
func (s *kernelSource) read(cmd *cobra.Command, paths ...string) (r *report.Report, whyEmpty string, err error) {
	archs, err := s.validate()
	if err != nil {
		return nil, "", err
	}
	debug.SetMemoryLimit(min(debug.SetMemoryLimit(-1), softMemoryLimit))
	if r, err = report.Read(cmd.Context(), paths, archs); err != nil {
		return nil, "", err
	}
	for _, path := range s.ptxasLogs {
		if err := fillFromLog(r, path); err != nil {
			return nil, "", err
		}
	}
	r.Assume(s.launch)
	if files := r.Unlinked(); len(files) > 0 && len(r.Kernels) > 0 {
		more := ""
		if len(files) > 1 {
			more = fmt.Sprintf(" and %d more", len(files)-1)
		}
		cmd.PrintErrf("kernkiln: note: the LTO input in %s%s is left out; its kernels count only in the device-linked file\n", report.Printable(files[0]), more)
	}
	if whyEmpty = r.WhyEmpty(); len(archs) > 0 && len(r.Images) == 0 {
		whyEmpty = fmt.Sprintf("the input has no GPU code for %v", archs)
	}
	if pattern := report.NewPattern(s.kernel); pattern.String() != "" && len(r.Kernels) > 0 {
		r.Keep(pattern.MatchKernel)
		whyEmpty = fmt.Sprintf("no name matches %q", pattern)
	}
	return r, whyEmpty, nil
}

func fillFromLog(r *report.Report, path string) error {
	log, err := os.Open(path)
	if err != nil {
		return err
	}
	defer log.Close()
	usages, err := report.ReadPtxas(log)
	if err == nil && len(usages) == 0 {
		return fmt.Errorf("%s has no output of ptxas -v; compile with -Xptxas -v and save the standard error", path)
	}
	r.Fill(usages)
	return err
}

// readArgs reads the files in args, or runs the command after "--" and reads what it wrote.
func (s *kernelSource) readArgs(cmd *cobra.Command, args []string) (r *report.Report, whyEmpty string, err error) {
	switch dash := cmd.ArgsLenAtDash(); {
	case len(args) == 0:
		return nil, "", errors.New("name a binary or a directory, or give a compile after --")
	case dash < 0:
		return s.read(cmd, args...)
	case dash > 0:
		return nil, "", errors.New("give either files or a compile after --, not both")
	}
	if _, err := s.validate(); err != nil {
		return nil, "", err
	}
	compiled, err := compile.Run(cmd.Context(), args, cmd.ErrOrStderr())
	if exit, ok := errors.AsType[*exec.ExitError](err); ok && exit.ExitCode() > 0 {
		return nil, "", exitStatus(exit.ExitCode())
	} else if err != nil {
		return nil, "", err
	}
	if r, whyEmpty, err = s.read(cmd, compiled.Outputs...); err != nil {
		return nil, "", err
	}
	if err := compiled.FillSpills(cmd.Context(), r); err != nil {
		cmd.PrintErrln("kernkiln: some spills stay unknown:", err)
	}
	return r, whyEmpty, cmd.Context().Err()
}
