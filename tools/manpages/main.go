// Command manpages writes the man pages from the commands' help and the table of settings.
package main

import (
	"fmt"
	"log"
	"os"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/cobra/doc"

	"github.com/kernkiln/kernkiln/internal/cli"
	"github.com/kernkiln/kernkiln/internal/config"
)

func main() {
	if len(os.Args) != 3 {
		log.Fatal("usage: go run ./tools/manpages DIR VERSION")
	}
	root := cli.NewRoot()
	root.InitDefaultCompletionCmd()
	escapeHelp(root)
	root.Long += "\n\n# ENVIRONMENT\n"
	for _, setting := range config.Settings {
		root.Long += fmt.Sprintf("\n**%s**\n: %s", markdown.Replace(setting.Variable()), markdown.Replace(setting.Help))
		if setting.Default != "" {
			root.Long += "; by default " + setting.Default
		}
		root.Long += "\n"
	}
	if err := doc.GenManTree(root, &doc.GenManHeader{Source: "kernkiln " + os.Args[2], Manual: "kernkiln manual"}, os.Args[1]); err != nil {
		log.Fatal(err)
	}
}

var markdown = strings.NewReplacer(`\`, `\\`, "*", `\*`, "_", `\_`, "<", `\<`, "[", `\[`)

// escapeHelp keeps plain text from being read as Markdown, which cobra goes through.
func escapeHelp(cmd *cobra.Command) {
	cmd.Long, cmd.DisableAutoGenTag = markdown.Replace(cmd.Long), true
	for _, sub := range cmd.Commands() {
		escapeHelp(sub)
	}
}
