package cli

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/rita-host/rita-host/cmd/rita-host/internal/config"
	"github.com/rita-host/rita-host/cmd/rita-host/internal/harness"
	"github.com/rita-host/rita-host/host"
	"github.com/rita-host/rita-host/internal/inspect"
	"github.com/rita-host/rita-host/internal/mask"
)

type tryFlags struct {
	pastEvents
	module, replies, cases string
	secrets                []string
	emptyState             bool
}

func (a *app) tryCommand() *cobra.Command {
	o := &operator{app: a, existing: true}
	var flags tryFlags
	cmd := o.withFlags(&cobra.Command{
		Use:   "try REACTOR FILE.wasm",
		Short: "Compare a new module with the active one on past events",
		Long: `Try runs a reactor's past events through its active module and through a new one,
and reports where they differ: in status, requests, calls, emits, publishes,
timers or state writes. It exits with 1 if they do, or if there are no events.

It has no side effect. State and history are read from the server, and writes stay
in memory. Secrets are placeholders. Requests and calls get the reply {}, unless
a rule in the file of --replies matches:

  {"http": [{"method": "POST", "url": "https://pay.example.com/*", "status": 402}],
   "calls": [{"subject": "stock.>", "data": {"left": 3}}]}`,
		Example: `  rita-host try notifier new.wasm --since 24h
  rita-host try notifier new.wasm --dead-letters --replies replies.json
  rita-host try notifier new.wasm --from 1000 --limit 500 --cases differing.json`,
		Args: func(cmd *cobra.Command, args []string) error {
			switch {
			case len(args) != 2 || strings.HasSuffix(args[0], ".wasm"):
				return withUsageHint(cmd, errors.New("try takes a reactor's name, and then the new module"))
			case flags.from != 0 && !flags.since.IsZero():
				return withUsageHint(cmd, errors.New("--since and --from both say where to start; keep one"))
			}
			flags.module = args[1]
			return nil
		},
	})
	flags.addFlags(cmd)
	set := cmd.Flags()
	set.StringVar(&flags.replies, "replies", "", "a `FILE` of rules for the replies to requests and calls")
	set.StringVar(&flags.cases, "cases", "", "write the events that differ to this new `FILE`, as cases for rita-host test")
	set.BoolVar(&flags.emptyState, "empty-state", false, "start with no state, for a handler that skips the events which its state marks as done")
	set.StringArrayVar(&flags.secrets, "secret", nil, "`NAME=VALUE` in place of the placeholder of a secret, or of the header NAME; may be repeated")
	return o.onReactor(isDeployable, cmd, func(ctx context.Context, t *target) error { return o.try(ctx, t, flags) })
}

func (o *operator) try(ctx context.Context, t *target, flags tryFlags) (err error) {
	cfg, store, err := o.trialConfig(ctx, t, flags)
	if err != nil {
		return err
	}
	if flags.cases != "" {
		// Hand-written cases must not be overwritten, and events may hold personal data.
		file, openErr := os.OpenFile(flags.cases, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
		if errors.Is(openErr, fs.ErrExist) {
			return fmt.Errorf("--cases: %s exists; remove it, or name another file", flags.cases)
		} else if openErr != nil {
			return fmt.Errorf("--cases: %w", openErr)
		}
		cfg.Cases = file
		defer func() { err = errors.Join(err, closeOrRemoveEmpty(file)) }()
	}
	trial, err := harness.NewTrial(ctx, cfg)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, trial.Close()) }()

	report, progress := trial.Report(), newProgressLimiter()
	for ev, err := range flags.read(ctx, t, store, cfg.Reactor) {
		if err == nil {
			err = trial.Add(ctx, ev)
		}
		if err != nil {
			return err
		}
		progress.Do(func() {
			o.log.Info("trying", "events", report.Events, "differing", report.Differing, "seq", ev.Sequence)
		})
	}
	if err := trial.Flush(ctx); err != nil {
		return err
	}
	if report.Events == 0 {
		return flags.noneError(t.name)
	}
	return o.printTrial(t, flags, report)
}

func closeOrRemoveEmpty(file *os.File) error {
	info, err := file.Stat()
	if err = errors.Join(err, file.Close()); err == nil && info.Size() == 0 {
		return os.Remove(file.Name())
	}
	return err
}

// trialConfig also returns the store as the reactor sees it.
func (o *operator) trialConfig(ctx context.Context, t *target, flags tryFlags) (cfg harness.TrialConfig, store *host.Store, err error) {
	reactor, inFile := t.settings()
	// With grants or limits missing, both modules could fail alike and seem to agree.
	if _, err := config.Load(o.configPath); err != nil {
		return cfg, nil, err
	} else if !inFile {
		return cfg, nil, fmt.Errorf("%s does not run the reactor %q, so its grants are unknown; name the file that does with -c", o.configPath, t.name)
	}
	cfg = harness.TrialConfig{Reactor: reactor, New: harness.Module{Name: flags.module}, CacheDir: o.app.cacheDir()}
	if cfg.New.Wasm, err = readHarnessModule(flags.module); err != nil {
		return cfg, nil, err
	}
	if cfg.Active, err = t.activeModule(ctx, reactor); err != nil {
		return cfg, nil, err
	}
	if cfg.Rules, err = readRules(flags.replies); err != nil {
		return cfg, nil, err
	}
	if cfg.Grants, err = o.app.grantsUnderTest(withPlaceholders(reactor), flags.secrets); err != nil {
		return cfg, nil, err
	}
	var given []string
	for _, pair := range flags.secrets {
		_, value, _ := strings.Cut(pair, "=")
		given = append(given, value)
	}
	if store, err = t.scopedTo(reactor.Tenant); err != nil {
		return cfg, nil, err
	}
	cfg.Secrets, cfg.History = mask.New(given), store
	if reactor.Grants.KV && !flags.emptyState {
		if state, err := inspect.Of(t.events).State(ctx, t.name); err == nil {
			cfg.State = state
		} else if !errors.Is(err, inspect.ErrNoState) {
			return cfg, nil, err
		}
	}
	return cfg, store, nil
}

// activeModule returns the deployed version if there is one, and otherwise the reactor's file.
func (t *target) activeModule(ctx context.Context, reactor config.Reactor) (m harness.Module, err error) {
	record, err := t.deploys.Read(ctx, t.deployKey())
	if err != nil {
		return m, err
	}
	if record.Current != 0 {
		m.Name = fmt.Sprint("version ", record.Current)
		m.Wasm, err = t.deploys.Fetch(ctx, record.Active().Digest)
	} else {
		m.Name = reactor.Module
		m.Wasm, err = readHarnessModule(reactor.Module)
	}
	if err != nil {
		return m, fmt.Errorf("cannot read the active module of %q: %w", t.name, err)
	}
	return m, nil
}

func (o *operator) printTrial(t *target, flags tryFlags, report *harness.Report) (err error) {
	if o.asJSON {
		err = printJSON(o.out, report)
	} else {
		err = report.Print(o.out)
	}
	if config.SameFile(report.Active.Module, flags.module) {
		o.log.Warn("the new module is the active file, so it was compared with itself; build the new one to another path")
	}
	if report.Active.Statuses["ack"]+report.New.Statuses["ack"] == 0 {
		o.log.Warn("neither module acknowledged any event, so the comparison may say little; see whether they need --replies or --secret")
	}
	if report.StoppedAtState > 0 {
		o.log.Warn("both modules found today's state and then did nothing, as a handler does for an event that it has marked as done; to compare those calls too, add --empty-state",
			"calls", report.StoppedAtState)
	}
	if report.ForgotState {
		o.log.Warn("the modules wrote more state than try keeps, so their oldest writes were forgotten")
	}
	if flags.cases != "" && report.Cases < report.Differing {
		o.log.Warn("some differences are over the limits of a file of cases, and were not written", "left_out", report.Differing-report.Cases)
	}
	if report.Cases > 0 {
		o.log.Info("wrote cases; run them by rita-host test --placeholders --reactor "+t.name, "file", flags.cases, "cases", report.Cases)
	}
	if report.Differing > 0 {
		// A closed pipe must not turn a difference into success.
		return errors.New(report.Verdict())
	}
	return err
}
