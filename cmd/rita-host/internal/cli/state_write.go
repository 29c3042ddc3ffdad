package cli

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/rita-host/rita-host/abi"
	"github.com/rita-host/rita-host/cmd/rita-host/internal/config"
	"github.com/rita-host/rita-host/cmd/rita-host/internal/events"
	"github.com/rita-host/rita-host/internal/inspect"
	"github.com/rita-host/rita-host/internal/limit"
)

func (o *stateOperator) statePutCommand() *cobra.Command {
	var write abi.Write
	var path string
	cmd := &cobra.Command{
		Use:   "put REACTOR KEY [VALUE]",
		Short: "Write the value of a key",
		Long: `Put stores VALUE, or the content of --file, byte for byte. As in a handler, a write with
no --ttl never expires. With --revision it fails if the key was written in between.`,
		Example: "  rita-host state put payment-capture order.1001 captured --ttl 30d\n  rita-host state put payment-capture order.1001 --file value.bin --revision 17",
		PreRunE: func(cmd *cobra.Command, args []string) (err error) {
			write.Key, write.Conditional = o.key, cmd.Flags().Changed("revision")
			switch {
			case (len(args) == 3) == (path != ""):
				return withUsageHint(cmd, errors.New("give the value either as an argument or with --file"))
			case path == "":
				write.Value = []byte(args[2])
			default:
				if write.Value, err = events.ReadFile(path); err != nil {
					return fmt.Errorf("--file %s: %w", path, err)
				} else if len(write.Value) == 0 { // A failed command in a pipe must not erase a value.
					return fmt.Errorf("--file %s is empty; for an empty value, give '' as the argument", path)
				}
			}
			if len(write.Value) > limit.StateValue {
				return fmt.Errorf("the value is %d bytes, and a handler's has at most %d; shorten it", len(write.Value), limit.StateValue)
			}
			return nil
		},
	}
	cmd.Flags().Func("file", "read the value from this `FILE`, or - for standard input", parseInto(&path, notEmpty))
	cmd.Flags().Func("ttl", "remove the key after this `DURATION`, up to 365d", parseInto(&write.TTL, parseTTL))
	cmd.Flags().Uint64Var(&write.Revision, "revision", 0, "write only if the key is at revision `N`, or for 0 does not exist")
	return o.onKey(cmd, 1, func(ctx context.Context, t *target, state inspect.State) error { return o.put(ctx, t, state, write) })
}

func parseTTL(s string) (time.Duration, error) {
	ttl, err := config.ParseDuration(s)
	if err != nil || ttl <= 0 || ttl > limit.StateTTL {
		return 0, errors.New("write a duration from 1s to 365d, or leave the flag out for no expiry")
	}
	return ttl, nil
}

func (o *stateOperator) put(ctx context.Context, t *target, state inspect.State, write abi.Write) error {
	if t.info != nil && t.info.Tenant != "" && t.info.Tenant != o.tenant {
		return fmt.Errorf("%q belongs to the tenant %q, so its handler would never read a key of %q; leave out --tenant", t.name, t.info.Tenant, o.tenant)
	}
	old, err := state.Describe(ctx, o.tenant, o.key)
	if err != nil && !errors.Is(err, abi.CodeNotFound) {
		return err
	}
	revision, err := state.Put(ctx, o.tenant, write)
	if errors.Is(err, abi.CodeConflict) {
		return fmt.Errorf("the key %q is not at revision %d, so nothing was written; read it again with state get --json", o.key, write.Revision)
	} else if err != nil {
		return err
	}
	if old != nil && !old.Expires.IsZero() && write.TTL == 0 {
		o.log.Warn("the key had a TTL, and now never expires; to set one, repeat with --ttl", "old_expiry", formatTime(old.Expires))
	}
	return printResult(o.out, o.asJSON, stateChange{t.name, t.store.Name, revision}, fmt.Sprintf("wrote %q at revision %d", o.key, revision))
}

func (o *stateOperator) stateDeleteCommand() *cobra.Command {
	return o.onKey(&cobra.Command{
		Use:     "delete REACTOR KEY",
		Short:   "Remove a key",
		Example: "  rita-host state delete payment-capture order.1001",
	}, 0, func(ctx context.Context, t *target, state inspect.State) error {
		old, err := o.describe(ctx, t, state)
		if err == nil {
			err = state.Delete(ctx, o.tenant, o.key)
		}
		if err != nil {
			return err
		}
		return printResult(o.out, o.asJSON, stateChange{t.name, t.store.Name, old.Revision}, fmt.Sprintf("deleted %q, which was at revision %d", o.key, old.Revision))
	})
}
