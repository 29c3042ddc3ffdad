package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/spf13/cobra"
	"golang.org/x/sync/errgroup"

	"github.com/rita-host/rita-host/cmd/rita-host/internal/config"
	"github.com/rita-host/rita-host/cmd/rita-host/internal/text"
	"github.com/rita-host/rita-host/host"
)

// maxConcurrentReports bounds the reactors that list reads at once. A bound one takes
// 150 ms or more.
const maxConcurrentReports = 32

func (a *app) reactorCommand() *cobra.Command {
	o := &operator{app: a}
	return o.group(&cobra.Command{
		Use:     "reactor",
		Short:   "Inspect and manage reactors",
		Long:    "These commands work on the server, so the host need not be running.",
		Example: "  rita-host reactor list\n  rita-host reactor info shipping-notifier",
	}, o.listCommand(), o.infoCommand(), o.createCommand(), o.updateCommand(),
		o.deleteCommand(), o.pauseCommand(), o.resumeCommand(), o.replayCommand(), o.skipCommand())
}

func (o *operator) listCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "list",
		Short:   "List the reactors of every store, with their progress",
		Example: "  rita-host reactor list\n  rita-host reactor list --store orders --json",
		Args:    cobra.NoArgs,
		RunE:    o.connect(o.listReactors),
	}
}

// listReactors prints the reactors that it can read, also when it returns an error.
func (o *operator) listReactors(ctx context.Context, _ []string) error {
	stores, err := o.stores()
	if err != nil {
		return err
	}
	var targets []*target
	for _, store := range stores {
		found, storeErr := o.list(ctx, store)
		targets, err = append(targets, found...), errors.Join(err, storeErr)
	}
	reports, errs := make([]*ReactorReport, len(targets)), make([]error, len(targets))
	var reads errgroup.Group
	reads.SetLimit(maxConcurrentReports)
	for i, t := range targets {
		reads.Go(func() error {
			if reports[i], errs[i] = t.report(ctx); errors.Is(errs[i], host.ErrReactorNotFound) {
				errs[i] = nil // It was deleted after it was listed.
			}
			return nil
		})
	}
	_ = reads.Wait() // The results are in reports and errs.
	reports = slices.DeleteFunc(reports, func(r *ReactorReport) bool { return r == nil })
	if err = errors.Join(err, errors.Join(errs...)); err != nil && len(reports) == 0 {
		return err
	}
	err = cmp.Or(err, printList(o.out, o.asJSON, reactorTable, reports...))
	if !o.asJSON {
		err = cmp.Or(err, printProblems(o.out, reports))
	}
	return err
}

func (o *operator) infoCommand() *cobra.Command {
	return o.onReactor(hasConsumer, &cobra.Command{
		Use:     "info NAME",
		Short:   "Show a reactor's settings, progress, bindings, and why it is stuck",
		Example: "  rita-host reactor info shipping-notifier",
	}, func(ctx context.Context, t *target) error {
		r, err := t.fullReport(ctx)
		if err != nil {
			return err
		}
		if o.asJSON {
			return printJSON(o.out, r)
		}
		return printList(o.out, false, reactorDetails, r)
	})
}

// printChanged reports a reactor as it is after a change.
func (o *operator) printChanged(ctx context.Context, t *target, verb string) error {
	r, err := t.report(ctx)
	if err != nil {
		return fmt.Errorf("%s %q, but cannot read it back: %w", verb, t.name, err)
	}
	return printResult(o.out, o.asJSON, r, fmt.Sprintf("%s %q in store %q; its backlog is %s", verb, r.Name, r.Store, text.Count(r.Backlog, "event")))
}

func (o *operator) pauseCommand() *cobra.Command {
	return o.onReactor(hasConsumer, &cobra.Command{
		Use:     "pause NAME",
		Short:   "Stop deliveries to a reactor, on every host",
		Long:    "Pause lets running handlers finish. It lasts, through restarts too, until resume.",
		Example: "  rita-host reactor pause payment-capture",
	}, o.changeState("paused", (*host.Store).PauseReactor))
}

func (o *operator) resumeCommand() *cobra.Command {
	return o.onReactor(hasConsumer, &cobra.Command{
		Use:     "resume NAME",
		Short:   "End a reactor's pause",
		Example: "  rita-host reactor resume payment-capture",
	}, o.changeState("resumed", (*host.Store).ResumeReactor))
}

func (o *operator) changeState(verb string, change func(*host.Store, context.Context, string) error) func(context.Context, *target) error {
	return func(ctx context.Context, t *target) error {
		if err := change(t.scoped(), ctx, t.name); err != nil {
			return err
		}
		return o.printChanged(ctx, t, verb)
	}
}

func (o *operator) replayCommand() *cobra.Command {
	var from host.Position
	cmd := o.withYes(o.onReactor(hasConsumer, &cobra.Command{
		Use:   "replay NAME --from POSITION",
		Short: "Move a reactor back or forward in its stream",
		Long: `Replay makes a reactor continue from a sequence or a time, with the same settings.
Going back repeats side effects, and going forward skips events.`,
		Example: "  rita-host reactor replay search-index --from 1200\n  rita-host reactor replay search-index --from 2025-01-31T09:30:00Z --yes",
		PreRunE: func(cmd *cobra.Command, _ []string) error {
			if !cmd.Flags().Changed("from") {
				return withUsageHint(cmd, errors.New("replay needs --from, with a sequence or a time"))
			}
			return nil
		},
	}, func(ctx context.Context, t *target) error { return o.replay(ctx, t, from) }))
	cmd.Flags().Func("from", "the `POSITION`: a sequence, a time with its zone, all, or new", parseInto(&from, config.ParsePosition))
	return cmd
}

type replayReport struct {
	Name     string `json:"name"`
	Store    string `json:"store"`
	Sequence uint64 `json:"sequence"`
	Events   uint64 `json:"events"`
	Repeated uint64 `json:"repeated"`
	Skipped  uint64 `json:"skipped"`
}

func (o *operator) replay(ctx context.Context, t *target, from host.Position) error {
	plan, err := t.scoped().PlanReplay(ctx, t.name, from)
	if err != nil {
		return err
	}
	move := fmt.Sprintf("%q to sequence %d: %s to run, %d of them again, and %d skipped",
		t.name, plan.Sequence, text.Count(plan.Events, "event"), plan.Repeated, plan.Skipped)
	if plan.Repeated > 0 && t.info.Unacknowledged > 0 && t.info.Config.MaxAckPending != 1 {
		o.log.Warn("some events are unfinished, so those from the oldest of them on get the flag Redelivered, not Replayed; let them finish first if the handler relies on that",
			"unfinished", t.info.Unacknowledged)
	}
	if err := o.confirm(ctx, "move "+move); err != nil {
		return err
	}
	// Use the confirmed sequence, even if more events have been stored since.
	if err := t.scoped().ReplayReactor(ctx, t.name, host.Position{Sequence: plan.Sequence}); err != nil {
		return err
	}
	return printResult(o.out, o.asJSON, replayReport{t.name, t.store.Name, plan.Sequence, plan.Events, plan.Repeated, plan.Skipped}, "moved "+move)
}
