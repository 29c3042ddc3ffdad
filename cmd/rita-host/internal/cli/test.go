package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/rita-host/rita-host/cmd/rita-host/internal/events"
	"github.com/rita-host/rita-host/cmd/rita-host/internal/harness"
	"github.com/rita-host/rita-host/cmd/rita-host/internal/text"
	"github.com/rita-host/rita-host/cmd/rita-host/internal/watch"
	"github.com/rita-host/rita-host/internal/limit"
)

type testFlags struct {
	config, reactor, replies string
	secrets                  []string
	asJSON, placeholders     bool
}

func (a *app) testCommand() *cobra.Command {
	var flags testFlags
	cmd := &cobra.Command{
		Use:   "test FILE.wasm EVENTS",
		Short: "Run a module against events and what they should do",
		Long: `Test delivers the events of EVENTS (- for standard input) to a module, in order,
in the production sandbox with no NATS and no network. Each expects an Ack,
unless its "expect" says otherwise; "http" holds its canned replies:

  {"entity": "order.1", "type": "order-shipped", "data": {},
   "http": [{"status": 503}], "expect": {"status": "nak", "reason": "503"}}

For a handler of batches, a case may list events, each with its own "expect":

  {"batch": [{"entity": "order.1", "type": "order-updated"},
             {"entity": "order.2", "type": "bad", "expect": {"status": "term"}}]}

"history" lists earlier events, and "calls" the replies to NATS requests. A case
with only "wait" moves time, and fires the timers that fall due:

  {"wait": "24h", "expect": {"publishes": [{"subject": "mail.send"}]}}

The output of dlq show --json, nats stream get --json and nats sub --dump is
accepted as it is. Limits and grants are those of the module's reactor in host.toml.`,
		Example: `  rita-host test plugins/notifier.wasm test.json
  rita-host test new.wasm test.json --reactor notifier --secret signing_key=test
  rita-host dlq show notifier 17 --json | rita-host test plugins/notifier.wasm -`,
		Args: func(cmd *cobra.Command, args []string) error {
			if len(args) != 2 {
				return withUsageHint(cmd, errors.New("test takes a module and a file of events, or - for standard input"))
			}
			if strings.HasSuffix(args[1], ".wasm") {
				return withUsageHint(cmd, errors.New("the module goes first, and then one file of events"))
			}
			return nil
		},
		RunE: func(cmd *cobra.Command, args []string) error { return a.test(cmd, flags, args[0], args[1]) },
	}
	set := cmd.Flags()
	set.StringVarP(&flags.config, "config", "c", "", "the host's `FILE` (default: the host.toml here, or that of the module's project)")
	set.StringVar(&flags.reactor, "reactor", "", "the `NAME` of the reactor whose limits and grants apply (default: the module's)")
	set.StringArrayVar(&flags.secrets, "secret", nil, "`NAME=VALUE` for a secret, or for the secret of the header NAME; may be repeated")
	set.BoolVar(&flags.placeholders, "placeholders", false, "give the module the placeholders that try gives it, in place of the secrets")
	set.StringVar(&flags.replies, "replies", "", "a `FILE` of rules, which answer what a case has no reply for")
	set.BoolVar(&flags.asJSON, "json", false, "print the results as a JSON array")
	return cmd
}

func (a *app) test(cmd *cobra.Command, flags testFlags, module, path string) (err error) {
	wasm, err := readHarnessModule(module)
	if err != nil {
		return err
	}
	name, cases, err := readCases(cmd.InOrStdin(), path)
	if err != nil {
		return err
	}
	reactor, err := a.reactorUnderTest(flags, module, harness.ReactorOf(cases))
	if err != nil {
		return err
	}
	rules, err := readRules(flags.replies)
	if err != nil {
		return err
	}
	if flags.placeholders {
		reactor = withPlaceholders(reactor)
	}
	grants, err := a.grantsUnderTest(reactor, flags.secrets)
	if err != nil {
		return err
	}
	if err := harness.Complete(cases, reactor); err != nil {
		return fmt.Errorf("%s: %w", name, err)
	}
	ctx := a.untilSignal(cmd.Context())
	runner, err := harness.Load(ctx, wasm, reactor, grants, a.cacheDir())
	if err != nil {
		return fmt.Errorf("%s: %w", module, err)
	}
	defer func() { err = errors.Join(err, runner.Close()) }()
	runner.UseRules(rules)
	if runner.Batched() && !reactor.IsBatched() && reactor.Module != "" {
		a.log.Warn("the module handles only batches, so a host would not run it; set batch = { max = 500 } on its reactor", "reactor", reactor.Name())
	}
	return a.runCases(ctx, cmd.OutOrStdout(), runner, name, cases, flags.asJSON)
}

// readRules returns no rules for an empty path.
func readRules(path string) (rules harness.Rules, err error) {
	if path == "" {
		return rules, nil
	}
	file, err := os.Open(path)
	if err != nil {
		return rules, fmt.Errorf("cannot read the replies: %w", err)
	}
	defer file.Close()
	if rules, err = harness.ReadRules(file); err != nil {
		return rules, fmt.Errorf("%s: %w", path, err)
	}
	return rules, nil
}

// readHarnessModule reads a module that is to run in the harness.
func readHarnessModule(path string) ([]byte, error) {
	wasm, err := (&watch.File{Path: path, MaxSize: limit.ModuleSize}).Read()
	if errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("there is no module %s; make it with rita-host build", path)
	}
	return wasm, err
}

// readCases also returns the name to show for the file.
func readCases(stdin io.Reader, path string) (string, []*harness.Case, error) {
	name, in := "standard input", stdin
	if path != "-" {
		file, err := os.Open(path)
		if err != nil {
			return "", nil, fmt.Errorf("cannot read events: %w", err)
		}
		defer file.Close()
		name, in = path, file
		if info, err := file.Stat(); err == nil && info.IsDir() {
			dump, err := events.ReadDump(path)
			if err != nil {
				return "", nil, fmt.Errorf("%s: %w", path, err)
			}
			in = dump.Reader()
		}
	}
	cases, err := harness.ReadCases(in)
	if err != nil {
		return "", nil, fmt.Errorf("%s: %w", name, err)
	}
	return name, cases, nil
}

func (a *app) runCases(ctx context.Context, out io.Writer, runner *harness.Runner, file string, cases []*harness.Case, asJSON bool) (err error) {
	var results []harness.Result
	count := map[harness.Outcome]int{}
	for _, c := range cases {
		result := runner.Run(ctx, c)
		if ctx.Err() != nil {
			return context.Cause(ctx)
		}
		count[result.Outcome]++
		for _, warning := range result.Warnings {
			a.log.Warn(warning, "case", result.Name)
		}
		if asJSON {
			results = append(results, result)
		} else if err := result.Print(out, file); err != nil {
			return err
		}
	}
	if asJSON {
		err = printJSON(out, results)
	} else {
		summary := fmt.Sprintf("%d passed, %d failed", count[harness.Passed], count[harness.Failed])
		if skipped := count[harness.Skipped]; skipped > 0 {
			summary += fmt.Sprintf(", %d skipped", skipped)
		}
		_, err = fmt.Fprintln(out, summary)
	}
	switch {
	case count[harness.Failed] > 0:
		return fmt.Errorf("%s: %d of %s failed", file, count[harness.Failed], text.Count(len(cases), "case"))
	case count[harness.Passed] == 0:
		return fmt.Errorf("%s: no case ran, as no dead letter holds an event that a handler could get; fix the publisher, and purge the dead letters", file)
	}
	return err
}
