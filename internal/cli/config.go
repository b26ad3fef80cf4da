package cli

import (
	"cmp"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/kernkiln/kernkiln/internal/config"
)

func init() { register(newConfigCommand) }

type shownSetting struct {
	Key      string `json:"key"`
	Variable string `json:"variable"`
	Value    string `json:"value"`
	Origin   string `json:"origin"`
	Help     string `json:"help"`
}

func newConfigCommand() *cobra.Command {
	var asJSON, withHelp bool
	cmd := &cobra.Command{
		Use:   "config",
		Short: "Show every setting, and where its value came from",
		Long: "Show every setting, and where its value came from. A variable comes before the project's\n" +
			"kernkiln.toml, which comes before the user's.",
		Example: "  kernkiln config\n  KERNKILN_JOBS=4 kernkiln config --describe",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			cfg, err := config.Load()
			if err != nil {
				return err
			}
			settings := shownSettings(cfg)
			if asJSON {
				return writeJSON(cmd.OutOrStdout(), settings)
			}
			table := newColumns(cmd.OutOrStdout())
			fmt.Fprintln(table, "variable\tkey\tvalue\torigin")
			for _, s := range settings {
				fmt.Fprintf(table, "%s\t%s\t%s\t%s", s.Variable, s.Key, cmp.Or(s.Value, "-"), s.Origin)
				if withHelp {
					fmt.Fprintf(table, "\t%s", s.Help)
				}
				fmt.Fprintln(table)
			}
			return table.Flush()
		},
	}
	cmd.Flags().BoolVar(&asJSON, "json", false, "print JSON")
	cmd.Flags().BoolVar(&withHelp, "describe", false, "say what each setting does")
	return cmd
}

func shownSettings(cfg *config.Config) []shownSetting {
	var settings []shownSetting
	for _, value := range cfg.Values {
		s := shownSetting{value.Key, value.Variable(), value.Text, value.Origin, value.Help}
		if value.Key == "dir" {
			s.Value = cfg.Dir
		}
		if value.Trust == config.Secret && s.Value != "" {
			s.Value = "(hidden)"
		}
		if s.Origin == s.Variable {
			s.Origin = "environment"
		}
		if value.Ignored != "" {
			s.Origin += "; ignored in " + cfg.ProjectFile + ", which may not set it"
		}
		settings = append(settings, s)
	}
	return settings
}
