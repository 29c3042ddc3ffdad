// Package cli implements the commands of rita-host.
package cli

import (
	"fmt"
	"log/slog"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/rita-host/rita-host/cmd/rita-host/internal/compiler"
	"github.com/rita-host/rita-host/cmd/rita-host/internal/config"
	"github.com/rita-host/rita-host/cmd/rita-host/internal/logging"
	"github.com/rita-host/rita-host/cmd/rita-host/internal/text"
	"github.com/rita-host/rita-host/internal/compile"
)

const defaultConfig = "host.toml"

// Main runs the command in os.Args and returns the exit code.
func Main() int {
	if compiler.IsChild() {
		return compiler.Main()
	}
	compile.Delegate = compiler.New(config.AvailableMemory()).Delegate
	var a app
	err := a.command().Execute()
	if err == nil {
		return 0
	}
	if a.log != nil && a.logFormat == "json" {
		a.log.Error("rita-host failed", "error", err)
	} else {
		fmt.Fprintln(os.Stderr, "rita-host:", text.EscapeLines(err.Error(), "  "))
	}
	return 1
}

// Root returns the tree of commands, for tests that check examples against it.
func Root() *cobra.Command { return new(app).command() }

// app holds what all commands share.
type app struct {
	logFormat, logLevel string
	log                 *slog.Logger
}

func (a *app) command() *cobra.Command {
	root := &cobra.Command{
		Use:           "rita-host",
		Short:         "Run WebAssembly event handlers on NATS JetStream",
		Example:       "  rita-host run host.toml",
		Version:       buildVersion().Version,
		SilenceErrors: true,
		SilenceUsage:  true,
		PersistentPreRunE: func(cmd *cobra.Command, _ []string) (err error) {
			a.log, err = logging.New(cmd.ErrOrStderr(), a.logFormat, a.logLevel)
			return err
		},
	}
	root.PersistentFlags().StringVar(&a.logFormat, "log-format", "text", "text or json")
	root.PersistentFlags().StringVar(&a.logLevel, "log-level", "info", "debug, info, warn or error")
	root.SetFlagErrorFunc(withUsageHint)
	root.AddCommand(a.newCommand(), a.buildCommand())
	root.AddCommand(a.runCommand(), a.checkCommand(), a.publishCommand(), a.testCommand(), a.reactorCommand(), a.dlqCommand(),
		a.tryCommand(), a.deployCommand(), a.rollbackCommand(), a.historyCommand(), versionCommand())
	root.AddCommand(a.eventsCommand(), a.stateCommand())
	groupCommands(root)
	finishHelp(root)
	return root
}

func withUsageHint(cmd *cobra.Command, err error) error {
	return fmt.Errorf("%w; see %s --help", err, cmd.CommandPath())
}

// atMostOneFile validates the arguments of the commands that take a file.
func atMostOneFile(cmd *cobra.Command, args []string) error {
	if len(args) > 1 {
		return withUsageHint(cmd, fmt.Errorf("%s takes one file, not %d", cmd.Name(), len(args)))
	}
	return nil
}

// withConfigArg lets run and check take their file as an argument, or with -c as
// the other commands do.
func withConfigArg(cmd *cobra.Command, run func(cmd *cobra.Command, path string) error) *cobra.Command {
	path := cmd.Flags().StringP("config", "c", defaultConfig, "the host's `FILE`, in place of the argument")
	cmd.Args = atMostOneFile
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if len(args) == 0 {
			return run(cmd, *path)
		}
		if cmd.Flags().Changed("config") {
			return withUsageHint(cmd, fmt.Errorf("%s takes one file, and got both %s and %s", cmd.Name(), *path, args[0]))
		}
		return run(cmd, args[0])
	}
	return cmd
}

// cacheDir returns the directory for compiled modules, or "" if there is none.
func (a *app) cacheDir() string {
	dir, err := os.UserCacheDir()
	if err == nil {
		dir = filepath.Join(dir, "rita-host")
		err = os.MkdirAll(dir, 0o700)
	}
	if err != nil {
		a.log.Warn("no cache directory; modules are compiled at every start", "error", err)
		return ""
	}
	return dir
}

// parseInto returns the function of a flag that stores its parsed value in target.
func parseInto[T any](target *T, parse func(string) (T, error)) func(string) error {
	return func(value string) (err error) {
		*target, err = parse(value)
		return err
	}
}
