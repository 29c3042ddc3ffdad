package cli

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"strings"
	"syscall"

	"github.com/nats-io/nats.go"
	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/rita-host/rita-host/cmd/rita-host/internal/broker"
	"github.com/rita-host/rita-host/cmd/rita-host/internal/config"
	"github.com/rita-host/rita-host/cmd/rita-host/internal/deploy"
	"github.com/rita-host/rita-host/cmd/rita-host/internal/text"
	"github.com/rita-host/rita-host/internal/inspect"
)

// operator holds what the commands that operate on reactors share.
type operator struct {
	app         *app
	configPath  string
	asJSON, yes bool
	// existing is true for a command that must neither create nor resize a store.
	existing bool

	// [operator.connect] sets out and all of the resolver but storeName.
	resolver
	out io.Writer
	// ownsServer is true if the command runs the embedded server, as no host does.
	ownsServer bool
}

// group makes cmd the parent of commands, with the flags that they all take.
func (o *operator) group(cmd *cobra.Command, commands ...*cobra.Command) *cobra.Command {
	cmd.AddCommand(commands...)
	cmd.RunE = helpOrUnknown
	return o.withFlags(cmd)
}

// withFlags adds the shared flags to cmd and its subcommands.
func (o *operator) withFlags(cmd *cobra.Command) *cobra.Command {
	set := cmd.PersistentFlags()
	set.StringVarP(&o.configPath, "config", "c", defaultConfig, "the host's `FILE`")
	set.StringVar(&o.storeName, "store", "", "look only in the store of this `NAME`")
	set.BoolVar(&o.asJSON, "json", false, "print JSON")
	return cmd
}

// withYes adds the flag that answers [operator.confirm].
func (o *operator) withYes(cmd *cobra.Command) *cobra.Command {
	cmd.Flags().BoolVarP(&o.yes, "yes", "y", false, "do not ask")
	return cmd
}

// loadToConnect reads a host.toml for a command that works on the server. Errors that leave
// the server and the stores in no doubt are only logged, so that one typo does not block
// the response to an incident.
func (a *app) loadToConnect(path string) (*config.File, error) {
	file, loadErr := config.Load(path)
	if file == nil {
		return nil, loadErr
	}
	if err := file.ConnectErr(); err != nil {
		return nil, err
	}
	if loadErr != nil {
		a.log.Warn("continuing despite an error in the configuration", "error", loadErr)
	}
	return file, nil
}

// connect returns a command's RunE, which connects to NATS and then calls run.
func (o *operator) connect(run func(ctx context.Context, args []string) error) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, args []string) (err error) {
		// A pipe into head must not kill the process while it runs the embedded server.
		signal.Ignore(syscall.SIGPIPE)
		ctx := o.app.untilSignal(cmd.Context())
		o.out, o.log = cmd.OutOrStdout(), o.app.log
		if o.file, err = o.app.loadToConnect(o.configPath); err != nil {
			return err
		}
		conn, err := broker.Connect(ctx, o.file.NATS, o.log)
		if err != nil {
			return err
		}
		o.openStore, o.deploys = conn.OpenStore, deploy.NewRegistry(conn.JetStream())
		o.ownsServer = conn.JetStream().Conn().Opts.InProcessServer != nil
		if o.diskErr = conn.DiskErr(ctx); o.diskErr != nil {
			o.log.Warn("the embedded server cannot write", "error", o.diskErr)
		}

		if o.existing {
			ctx = inspect.Existing(ctx)
		}
		err = run(conn.WithElectionWarnings(ctx), args)
		if write, ok := errors.AsType[*os.PathError](err); ok && write.Path == os.Stdout.Name() && errors.Is(write, syscall.EPIPE) {
			err = nil
		} else if errors.Is(err, context.Canceled) {
			err = errInterrupted
		}
		closeErr := conn.Close()
		// A command that has done its work still succeeds if only its cleanup is denied.
		if err == nil && errors.Is(closeErr, nats.ErrPermissionViolation) {
			o.log.Warn("a permission is missing", "error", closeErr)
			return nil
		}
		return errors.Join(err, closeErr)
	}
}

// onReactor makes cmd call run with the reactor that its first argument names. Unless
// cmd validates its own arguments, it takes no others.
func (o *operator) onReactor(matches matcher, cmd *cobra.Command, run func(context.Context, *target) error) *cobra.Command {
	if cmd.Args == nil {
		cmd.Args = oneReactor
	}
	cmd.RunE = o.connect(func(ctx context.Context, args []string) error {
		t, err := o.find(ctx, args[0], matches)
		if err != nil {
			return err
		}
		return run(ctx, t)
	})
	return cmd
}

func oneReactor(cmd *cobra.Command, args []string) error {
	if len(args) != 1 {
		return withUsageHint(cmd, fmt.Errorf("%s takes one reactor's name, not %d", cmd.Name(), len(args)))
	}
	return nil
}

// confirm asks the user about an effect, such as "discard 3 events". It returns nil
// if they agree.
func (o *operator) confirm(ctx context.Context, effect string) error {
	if o.yes {
		o.log.Info("this will " + effect)
		return nil
	}
	if !term.IsTerminal(int(os.Stdin.Fd())) || !term.IsTerminal(int(os.Stderr.Fd())) {
		return fmt.Errorf("this would %s; there is no terminal to ask on, so add --yes to go ahead", effect)
	}
	fmt.Fprintf(os.Stderr, "This will %s.\nGo ahead? [y/N] ", text.Escape(effect))
	answers := make(chan string, 1)
	go func() {
		line, _ := bufio.NewReader(os.Stdin).ReadString('\n') // An error counts as no.
		answers <- strings.ToLower(strings.TrimSpace(line))
	}()
	select {
	case answer := <-answers:
		if answer == "y" || answer == "yes" {
			return nil
		}
	case <-ctx.Done():
		fmt.Fprintln(os.Stderr)
	}
	return errors.New("not confirmed; nothing changed")
}
