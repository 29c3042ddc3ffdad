package cli

import (
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/rita-host/rita-host/cmd/rita-host/internal/config"
	"github.com/rita-host/rita-host/cmd/rita-host/internal/text"
	"github.com/rita-host/rita-host/host"
)

func (o *operator) deleteCommand() *cobra.Command {
	return o.withYes(&cobra.Command{
		Use:   "delete NAME",
		Short: "Delete a reactor and its progress",
		Long: `Delete removes a reactor's consumer and timers. Its dead letters, state and deployed
versions stay, and so do the store's events. It refuses a reactor that the file declares.
If it fails partway, run it again.`,
		Example: "  rita-host reactor delete old-mailer --yes",
		Args:    oneReactor,
		RunE:    o.connect(o.delete),
	})
}

type deleteReport struct {
	Name        string `json:"name"`
	Store       string `json:"store"`
	Unfinished  uint64 `json:"unfinished"`
	DeadLetters uint64 `json:"dead_letters"`
}

func (o *operator) delete(ctx context.Context, args []string) error {
	t, err := o.find(ctx, args[0], hasConsumer)
	if notFound, ok := errors.AsType[*notFoundError](err); ok {
		return o.finishDelete(ctx, notFound)
	} else if err != nil {
		return err
	}
	if t.isDeclared() {
		return fmt.Errorf("%s declares the reactor %q, so the next start would create it again; remove its [[reactor]] first", o.configPath, t.name)
	}
	r, err := t.fullReport(ctx)
	if err != nil {
		return err
	}
	result := deleteReport{r.Name, r.Store, r.Backlog + uint64(r.status.Unacknowledged), r.DeadLetters + r.Redrives}
	unfinished := text.Count(result.Unfinished, "event")
	effect := fmt.Sprintf("delete %q and its progress, with %s unfinished", r.Name, unfinished)
	if timers := r.Timers; timers != nil && timers.Waiting+timers.Due > 0 {
		effect += ", drop " + text.Count(timers.Waiting+timers.Due, "timer")
	}
	if r.Redrives > 0 {
		effect += fmt.Sprintf(", turn %s back into dead letters", text.Count(r.Redrives, "waiting redrive"))
	}
	if r.Bound {
		effect += ", and stop it on every host"
	}
	if r.Owner == config.OwnedByAutoload {
		o.log.Warn("autoload made this reactor; unless its module is removed, the next start creates it again", "reactor", r.Name)
	}
	if err := o.confirm(ctx, effect); err != nil {
		return err
	}
	if err := t.scoped().DeleteReactor(ctx, r.Name); err != nil {
		return err
	}
	return printResult(o.out, o.asJSON, result, fmt.Sprintf("deleted %q with %s unfinished; kept %s", r.Name, unfinished, text.Count(result.DeadLetters, "dead letter")))
}

// finishDelete completes an earlier delete that removed the consumer and then failed. It
// discards nothing, so it does not ask. If there is no such delete, it returns notFound.
func (o *operator) finishDelete(ctx context.Context, notFound *notFoundError) error {
	for _, t := range notFound.searched {
		// DeleteReactor needs a tenant. The consumer's is lost, and the cleanup is the same for all.
		tenant := ""
		if t.store.Tenancy {
			tenant = "unknown"
		}
		store, err := t.scopedTo(tenant)
		if err == nil {
			err = store.DeleteReactor(ctx, t.name)
		}
		if errors.Is(err, host.ErrReactorNotFound) {
			continue
		} else if err != nil {
			return err
		}
		kept, err := t.events.CountDeadLetters(ctx, t.name)
		if err != nil {
			return err
		}
		result := deleteReport{Name: t.name, Store: t.store.Name, DeadLetters: kept}
		return printResult(o.out, o.asJSON, result, fmt.Sprintf("finished deleting %q; kept %s", t.name, text.Count(kept, "dead letter")))
	}
	return notFound
}
