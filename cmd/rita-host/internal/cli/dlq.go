package cli

import (
	"cmp"
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/rita-host/rita-host/cmd/rita-host/internal/text"
	"github.com/rita-host/rita-host/host"
)

func (a *app) dlqCommand() *cobra.Command {
	o := &operator{app: a}
	return o.group(&cobra.Command{
		Use:   "dlq",
		Short: "Inspect, redrive and purge dead letters",
		Long: `A dead letter is a copy of an event that a reactor could not process. Dead letters
outlive their reactor. The host need not be running.`,
		Example: "  rita-host dlq list payment-capture\n  rita-host dlq redrive payment-capture --all",
	}, o.dlqListCommand(), o.dlqShowCommand(), o.redriveCommand(), o.purgeCommand())
}

func (o *operator) dlqListCommand() *cobra.Command {
	var s selection
	cmd := &cobra.Command{
		Use:     "list [REACTOR]",
		Short:   "List a reactor's dead letters, oldest first, or count those of every reactor",
		Example: "  rita-host dlq list\n  rita-host dlq list payment-capture --cause exhausted --since 2h\n  rita-host dlq list payment-capture --limit 50 --after 1200 --json",
	}
	s.addFilterFlags(cmd)
	cmd.Flags().BoolVar(&s.all, "all", false, "every dead letter that matches the filters, as without this flag")
	cmd.Args = func(cmd *cobra.Command, args []string) error {
		if len(args) == 0 {
			return nil
		}
		return oneReactor(cmd, args)
	}
	cmd.RunE = o.connect(func(ctx context.Context, args []string) error {
		if len(args) == 0 {
			return o.summarizeDeadLetters(ctx, &s)
		}
		t, err := o.find(ctx, args[0], mayHaveDeadLetters)
		if err != nil {
			return err
		}
		return o.printDeadLetters(ctx, t, &s, deadLetterTable)
	})
	return cmd
}

func (o *operator) dlqShowCommand() *cobra.Command {
	var s selection
	cmd := &cobra.Command{
		Use:   "show REACTOR [ID... | --all]",
		Short: "Show dead letters in full",
		Long: `Show prints dead letters with their events. With --json, one ID gives an object, and
several or --all an array; "event" has the shape that event files have.`,
		Example: "  rita-host dlq show payment-capture 17\n  rita-host dlq show payment-capture 17 --json > letter.json",
	}
	s.addFlagsAndArgs(cmd)
	return o.onReactor(mayHaveDeadLetters, cmd, func(ctx context.Context, t *target) error {
		if !o.asJSON || cmd.Flags().NArg() != 2 {
			return o.printDeadLetters(ctx, t, &s, deadLetterDetails)
		}
		_, err := s.each(ctx, t, func(l *host.DeadLetter) error {
			return printJSON(o.out, NewDeadLetterReport(t.store.Name, l))
		})
		return err
	})
}

func (o *operator) printDeadLetters(ctx context.Context, t *target, s *selection, format listFormat[DeadLetterReport]) error {
	list := newListPrinter(o.out, o.asJSON, format)
	next, err := s.each(ctx, t, func(l *host.DeadLetter) error { return list.add(NewDeadLetterReport(t.store.Name, l)) })
	if err != nil && list.count == 0 {
		return err
	}
	if err := cmp.Or(err, list.close()); err != nil {
		return fmt.Errorf("the list is incomplete, with %s: %w", text.Count(list.count, "dead letter"), err)
	}
	if next > 0 {
		o.log.Info(fmt.Sprintf("there are more; continue with --after %d", next))
	}
	return nil
}
