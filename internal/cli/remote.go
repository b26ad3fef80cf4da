package cli

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/kernkiln/kernkiln/internal/config"
	"github.com/kernkiln/kernkiln/internal/remote"
)

func init() {
	cacheCommands = append(cacheCommands, newFlushCommand)
	backgroundJobs[remote.UploadJob] = remote.Upload
	backgroundJobs[remote.RelayJob] = remote.Relay
}

func newFlushCommand() *cobra.Command {
	var strict bool
	cmd := &cobra.Command{
		Use:   "flush",
		Short: "Wait until every result has been uploaded to KERNKILN_REMOTE",
		Long: "Wait until every result has been uploaded to KERNKILN_REMOTE. Make it a CI job's last step.\n" +
			"If the server does not take them, the results stay queued and a warning says why.",
		Example: "  make && kernkiln cache flush",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			cfg, err := config.Load()
			if err != nil {
				return err
			}
			if err = remote.Flush(cmd.Context(), cfg); err == nil || strict || cmd.Context().Err() != nil {
				return err
			}
			fmt.Fprintln(cmd.ErrOrStderr(), "kernkiln: warning:", err)
			return nil
		},
	}
	cmd.Flags().BoolVar(&strict, "strict", false, "fail if something could not be uploaded")
	return cmd
}
