package cli

import (
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/kernkiln/kernkiln/internal/doctor"
)

func init() { register(newDoctorCommand) }

func newDoctorCommand() *cobra.Command {
	var asJSON bool
	cmd := &cobra.Command{
		Use:   "doctor [-- NVCC FLAGS…]",
		Short: "Check the set-up, and audit a small compile; exit 1 if something is wrong",
		Long: "Check the settings, the cache, the toolkit and the host compiler, say which accelerators are off\n" +
			"and why, and compare a small compile with plain nvcc's. Exit 1 if something is wrong.",
		Example: "  kernkiln doctor\n  kernkiln doctor -- /usr/local/cuda-12.4/bin/nvcc -ccbin clang++ -arch=sm_90",
		RunE: func(cmd *cobra.Command, args []string) error {
			if len(args) == 0 || strings.HasPrefix(args[0], "-") {
				args = slices.Insert(args, 0, "nvcc")
			}
			var findings []doctor.Finding
			for f := range doctor.Run(cmd.Context(), args[0], args[1:]) {
				if findings = append(findings, f); !asJSON {
					fmt.Fprintf(cmd.OutOrStdout(), "%-5s  %-13s  %s\n", f.Level, f.Check, strings.ReplaceAll(f.Detail, "\n", "\n    "))
				}
			}
			err := cmd.Context().Err()
			if err == nil && asJSON {
				err = writeJSON(cmd.OutOrStdout(), findings)
			}
			if err == nil && slices.ContainsFunc(findings, func(f doctor.Finding) bool { return f.Level == doctor.Wrong }) {
				return exitStatus(1)
			}
			return err
		},
	}
	cmd.Flags().BoolVar(&asJSON, "json", false, "print JSON")
	return cmd
}
