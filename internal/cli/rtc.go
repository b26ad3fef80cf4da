package cli

import (
	"github.com/spf13/cobra"

	"github.com/kernkiln/kernkiln/internal/companion"
	"github.com/kernkiln/kernkiln/internal/rtc"
	"github.com/kernkiln/kernkiln/internal/rtc/command"
)

func init() { register(newRTCCommand) }

func newRTCCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "rtc FILE OPTIONS… -o OUT | --exec -- PROGRAM ARGS…",
		Short: "Compile with NVRTC, or give a program that uses it a cache",
		Long: "Compile a file to PTX, a cubin or LTO-IR with NVRTC, which needs no nvcc and no GPU. OPTIONS are\n" +
			"nvcc's or NVRTC's, in any spelling. With --exec, run a program that uses NVRTC, and give it the\n" +
			"same translation of options and the same cache.",
		Example: `  kernkiln rtc kernel.cu -arch=sm_90 --ptxas-options=-v -o kernel.cubin
  kernkiln rtc kernel.cu -arch=compute_90 -O3 -o kernel.ptx --report
  kernkiln rtc scale.cu -arch=sm_90 --name 'scale<float>' -o scale.cubin
  kernkiln rtc --exec --report -- python train.py`,
		DisableFlagParsing:    true,
		DisableFlagsInUseLine: true,
		RunE:                  runRTC,
	}
	// These are for the help. command.Parse reads them, among options that cobra would reject.
	flags := cmd.Flags()
	flags.StringP("output-file", "o", "", "write this `file`; .ptx, .cubin, .ltoir or .optixir chooses the kind")
	flags.String("name", "", "instantiate this `expression` and print its lowered name; repeatable")
	flags.Bool("report", false, "print each kernel's registers, spills and occupancy")
	flags.Bool("json", false, "print that report as JSON")
	flags.Bool("dryrun", false, "say how the options are translated, and compile nothing")
	flags.Bool("exec", false, "run the program after -- with kernkiln in the place of libnvrtc")
	flags.String("record", "", "with --exec, keep a cubin of all that was compiled in this `directory`")
	return cmd
}

func runRTC(cmd *cobra.Command, args []string) error {
	parsed, err := command.Parse(args)
	switch {
	case err != nil:
		return err
	case parsed.Help:
		return cmd.Help()
	case parsed.Exec != nil:
		// This process ends soon after an interrupt, which the program may mean to outlive.
		return companion.Become(rtc.WorkerProgram, append([]string{companion.Front, "rtc"}, args...))
	}
	return exitStatus(parsed.Run())
}
