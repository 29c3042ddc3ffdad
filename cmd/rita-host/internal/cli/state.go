package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/rita-host/rita-host/abi"
	"github.com/rita-host/rita-host/cmd/rita-host/internal/events"
	"github.com/rita-host/rita-host/cmd/rita-host/internal/text"
	"github.com/rita-host/rita-host/internal/inspect"
	"github.com/rita-host/rita-host/internal/limit"
)

// stateOperator holds what the state commands share.
type stateOperator struct {
	operator
	// tenant is the flag until [stateOperator.onState] has applied its default.
	tenant      string
	key         string
	keyIsBase64 bool
}

func (a *app) stateCommand() *cobra.Command {
	o := &stateOperator{operator: operator{app: a, existing: true}}
	cmd := o.group(&cobra.Command{
		Use:   "state",
		Short: "Read and repair a reactor's state",
		Long: `These commands work on the keys that a reactor's handler uses. They never create the
state or change its quota. The host need not be running.`,
		Example: "  rita-host state list payment-capture\n  rita-host state get payment-capture order.1001",
	}, o.stateListCommand(), o.stateGetCommand(), o.statePutCommand(), o.stateDeleteCommand())
	cmd.PersistentFlags().Func("tenant", "the `NAME` of the tenant whose keys these are (default: the reactor's)", parseInto(&o.tenant, notEmpty))
	return cmd
}

// mayHaveState also accepts a reactor that is only declared, or of which only state is left.
func mayHaveState(ctx context.Context, t *target) (bool, error) {
	if t.info != nil || t.isDeclaredHere() {
		return true, nil
	}
	_, err := inspect.Of(t.events).State(ctx, t.name)
	if errors.Is(err, inspect.ErrNoState) {
		return false, nil
	}
	return err == nil, err
}

// onState makes cmd call run with the state of the reactor that its first argument names.
func (o *stateOperator) onState(cmd *cobra.Command, run func(context.Context, *target, inspect.State) error) *cobra.Command {
	return o.onReactor(mayHaveState, cmd, func(ctx context.Context, t *target) error {
		if _, err := t.scopedTo(o.tenant); err != nil {
			return err
		}
		state, err := inspect.Of(t.events).State(ctx, t.name)
		if errors.Is(err, inspect.ErrNoState) {
			return fmt.Errorf("%q has no state; a host creates it when it starts the reactor with kv = true", t.name)
		} else if err != nil {
			return err
		}
		if t.info != nil {
			o.tenant = cmp.Or(o.tenant, t.info.Tenant)
		}
		return run(ctx, t, state)
	})
}

// onKey is onState for a command that takes a key, and then up to extra arguments.
func (o *stateOperator) onKey(cmd *cobra.Command, extra int, run func(context.Context, *target, inspect.State) error) *cobra.Command {
	cmd.Flags().BoolVar(&o.keyIsBase64, "key-base64", false, "KEY is in base64, for a key that cannot be typed")
	cmd.Args = func(cmd *cobra.Command, args []string) error {
		if len(args) < 2 || len(args) > 2+extra {
			return withUsageHint(cmd, fmt.Errorf("write state %s", cmd.Use))
		}
		if o.key = args[1]; o.keyIsBase64 {
			key, err := events.DecodeBase64(o.key)
			if err != nil {
				return fmt.Errorf("the key is not standard base64: %w; take key_base64 from state list --json", err)
			}
			o.key = string(key)
		}
		if len(o.key) > limit.StateKey {
			return fmt.Errorf("the key is %d bytes, and a handler's has at most %d; shorten it", len(o.key), limit.StateKey)
		}
		return nil
	}
	return o.onState(cmd, func(ctx context.Context, t *target, state inspect.State) error {
		if t.store.Tenancy && o.tenant == "" {
			return fmt.Errorf("each tenant has its own keys, and %q belongs to none; name one with --tenant", t.name)
		}
		return run(ctx, t, state)
	})
}

// describe reads the key of the command.
func (o *stateOperator) describe(ctx context.Context, t *target, state inspect.State) (*inspect.Entry, error) {
	entry, err := state.Describe(ctx, o.tenant, o.key)
	if errors.Is(err, abi.CodeNotFound) {
		return nil, fmt.Errorf("%q has no key %q; see rita-host state list", t.name, o.key)
	}
	return entry, err
}

func (o *stateOperator) stateListCommand() *cobra.Command {
	var prefix string
	var most int
	cmd := &cobra.Command{
		Use:   "list REACTOR",
		Short: "List a reactor's keys, the least recently written first",
		Long: `List shows each key with its value. A key of over 96 bytes is stored as a hash, so list
can show only that; get, put and delete take the key itself.`,
		Example: "  rita-host state list payment-capture --prefix order.",
	}
	cmd.Flags().Func("prefix", "only keys that start with this `TEXT`", parseInto(&prefix, notEmpty))
	cmd.Flags().Func("limit", "only the first `N` that match", parseInto(&most, parseCount))
	return o.onState(cmd, func(ctx context.Context, t *target, state inspect.State) error {
		list, hashed := newListPrinter(o.out, o.asJSON, stateTable(t.store.Tenancy)), 0
		for entry, err := range state.Entries(ctx, o.tenant) {
			if err != nil {
				return errors.Join(fmt.Errorf("the list is incomplete, with %s: %w", text.Count(list.count, "key"), err), list.columns.Flush(), list.out.Flush())
			}
			if prefix != "" && entry.KeyHash != "" {
				hashed++
			} else if !strings.HasPrefix(entry.Key, prefix) {
				continue
			} else if most > 0 && list.count == most {
				o.log.Info("there are more; raise --limit, or leave it out")
				break
			} else if err := list.add(newStateReport(entry)); err != nil {
				return err
			}
		}
		if hashed > 0 {
			o.log.Warn("--prefix cannot match keys that are stored as a hash; list without it to see them", "keys", hashed)
		}
		return list.close()
	})
}

func (o *stateOperator) stateGetCommand() *cobra.Command {
	return o.onKey(&cobra.Command{
		Use:   "get REACTOR KEY",
		Short: "Print the value of a key",
		Long: `Get writes the value to a file or a pipe byte for byte, and escapes it for a terminal.
--json adds the revision and the expiry.`,
		Example: "  rita-host state get payment-capture order.1001 > value.bin",
	}, 0, func(ctx context.Context, t *target, state inspect.State) error {
		entry, err := o.describe(ctx, t, state)
		switch {
		case err != nil:
		case o.asJSON:
			err = printJSON(o.out, newStateReport(entry))
		case term.IsTerminal(int(os.Stdout.Fd())):
			_, err = fmt.Fprintln(o.out, text.EscapeLines(string(entry.Value), ""))
		default:
			_, err = o.out.Write(entry.Value)
		}
		return err
	})
}
