package cli

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"github.com/kernkiln/kernkiln/internal/extract"
	"github.com/kernkiln/kernkiln/internal/report"
)

func init() { register(newExtractCommand) }

func newExtractCommand() *cobra.Command {
	var (
		selection kernelSelection
		options   extract.Options
		dir       string
		only      []string
		sass      bool
	)
	cmd := &cobra.Command{
		Use:   "extract FILE… --to DIR",
		Short: "Write out the PTX, cubins and SASS in a binary",
		Long: "Write every PTX and cubin in objects, archives, libraries, programs or fatbins to a directory,\n" +
			"as NAME.sm_90.ptx and NAME.sm_90.cubin, and list the files. Only SASS needs a toolkit.",
		Example: `  kernkiln extract kernel.o --to out
  kernkiln extract libfoo.so --to out --arch sm_90 --kernel gemm --sass
  kernkiln extract app.exe --to out --only ptx`,
		Args: cobra.MinimumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) (err error) {
			for _, kind := range only {
				wanted, ok := map[string]*bool{"ptx": &options.PTX, "cubin": &options.Cubin, "sass": &sass}[report.NormalKey(kind)]
				if !ok {
					return fmt.Errorf("--only takes ptx, cubin and sass, not %q", kind)
				}
				*wanted = true
			}
			if sass {
				if options.Disassembler, err = findDisassembler(); err != nil {
					return err
				}
			}
			if options.Archs, err = report.ParseArchs(selection.archs); err != nil {
				return err
			}
			options.Kernel = report.NewPattern(selection.kernel)
			files, err := extract.Run(cmd.Context(), args, dir, options)
			if len(files) > 0 {
				fmt.Fprintln(cmd.OutOrStdout(), strings.Join(files, "\n"))
			}
			return err
		},
	}
	selection.addFlags(cmd)
	cmd.Flags().StringVar(&dir, "to", ".", "the `directory` to write to; it is made if need be")
	cmd.Flags().StringSliceVar(&only, "only", []string{"ptx", "cubin"}, "the `kinds` of file to write, of ptx, cubin and sass")
	cmd.Flags().BoolVar(&sass, "sass", false, "also write each cubin's SASS, through nvdisasm")
	cmd.Flags().BoolVar(&options.Prelink, "prelink", false, "also write the relocatable cubins that device linking has replaced")
	return cmd
}

func findDisassembler() (string, error) {
	for _, variable := range []string{"CUDA_HOME", "CUDA_PATH"} {
		if home := os.Getenv(variable); home != "" {
			if path, err := exec.LookPath(filepath.Join(home, "bin", "nvdisasm")); err == nil {
				return path, nil
			}
		}
	}
	path, err := exec.LookPath("nvdisasm")
	if err != nil {
		return "", errors.New("SASS needs nvdisasm, which is neither in CUDA_HOME/bin nor on PATH")
	}
	return path, nil
}
