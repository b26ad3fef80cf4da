package cli

import (
	"errors"
	"fmt"
	"io"
	"path/filepath"

	"github.com/docker/go-units"
	"github.com/spf13/cobra"

	"github.com/kernkiln/kernkiln/internal/background"
	"github.com/kernkiln/kernkiln/internal/config"
	"github.com/kernkiln/kernkiln/internal/store"
	"github.com/kernkiln/kernkiln/internal/workdir"
)

func init() { register(newCacheCommand) }

// cacheCommands are the subcommands that other files add.
var cacheCommands []func() *cobra.Command

func newCacheCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "cache",
		Short:   "Show, trim, clear or verify the cache",
		Example: "  kernkiln cache size\n  KERNKILN_MAX_SIZE=2GB kernkiln cache trim\n  kernkiln cache verify",
		Args:    cobra.NoArgs,
		RunE:    withStore(showSize),
	}
	for _, sub := range []struct {
		name, help string
		run        storeAction
	}{
		{"size", "Show where the cache is and how much it holds", showSize},
		{"trim", "Remove the least recently used items until the cache fits KERNKILN_MAX_SIZE", func(out io.Writer, cfg *config.Config, items *store.Store) error {
			return trim(out, cfg, items, cfg.MaxSize)
		}},
		{"clear", "Remove every item, and stop the resident process", func(out io.Writer, cfg *config.Config, items *store.Store) error {
			background.StopServices(cfg.Dir)
			return trim(out, cfg, items, 0)
		}},
		{"verify", "Check every item's checksum, and remove the damaged ones; exit 1 if there were any", verify},
	} {
		cmd.AddCommand(&cobra.Command{Use: sub.name, Short: sub.help, Args: cobra.NoArgs, RunE: withStore(sub.run)})
	}
	for _, constructor := range cacheCommands {
		cmd.AddCommand(constructor())
	}
	return cmd
}

type storeAction func(io.Writer, *config.Config, *store.Store) error

func withStore(run storeAction) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, _ []string) error {
		cfg, err := config.Load()
		if err != nil {
			return err
		} else if cfg.Dir == "" {
			return errors.New("there is no cache, because there is no home directory of your own; set KERNKILN_DIR")
		}
		return run(cmd.OutOrStdout(), cfg, store.Open(cfg.Dir, cfg.MaxSize))
	}
}

func humanSize(bytes int64) string { return units.HumanSizeWithPrecision(float64(bytes), 3) }

func showSize(out io.Writer, cfg *config.Config, items *store.Store) error {
	usage := items.Usage()
	_, err := fmt.Fprintf(out, "%s: %d items, %s of %s\n", cfg.Dir, usage.Items, humanSize(usage.Bytes), humanSize(cfg.MaxSize))
	return err
}

func trim(out io.Writer, cfg *config.Config, items *store.Store, limit int64) error {
	workdir.Sweep(filepath.Join(cfg.Dir, "work"))
	removed, err := items.Trim(limit)
	fmt.Fprintf(out, "removed %d items, %s\n", removed.Items, humanSize(removed.Bytes))
	return err
}

func verify(out io.Writer, _ *config.Config, items *store.Store) error {
	sound, damaged := items.Verify()
	fmt.Fprintf(out, "%d items are sound; %d were damaged, and have been removed\n", sound, damaged)
	if damaged > 0 {
		return exitStatus(1)
	}
	return nil
}
