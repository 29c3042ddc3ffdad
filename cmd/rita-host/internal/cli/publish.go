package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/rita-host/rita-host/cmd/rita-host/internal/broker"
	"github.com/rita-host/rita-host/cmd/rita-host/internal/config"
	"github.com/rita-host/rita-host/cmd/rita-host/internal/events"
	"github.com/rita-host/rita-host/cmd/rita-host/internal/text"
	"github.com/rita-host/rita-host/host"
)

type publishFlags struct {
	config, store, tenant, subject string
	asJSON                         bool

	// These describe one event.
	entity, eventType, data, codec, id string
	meta                               []string
}

func (a *app) publishCommand() *cobra.Command {
	var flags publishFlags
	cmd := &cobra.Command{
		Use:   "publish [EVENTS]",
		Short: "Append events to a store",
		Long: `Publish appends one event from flags, or the events in the file EVENTS or standard input:
JSON Lines, one array, or pretty-printed objects. CloudEvents in JSON, and the output
of nats stream get --json and nats sub --dump, are accepted as they are. A file is
checked to its end before anything is appended. The host need not be running.`,
		Example: `  rita-host publish --entity order.1001 --type order-shipped --data '{"carrier": "DHL"}'
  rita-host publish --entity order.1001 --type order-shipped --data @data.json
  rita-host publish events.jsonl
  rita-host publish cloudevents.json --subject 'orders.{subject}.{type}'
  make-events | rita-host publish`,
		Args: atMostOneFile,
		RunE: func(cmd *cobra.Command, args []string) (err error) {
			var event *host.Event
			path := "-"
			switch fromFlags := slices.ContainsFunc([]string{"entity", "type", "data", "codec", "id", "meta"}, cmd.Flags().Changed); {
			case fromFlags && len(args) > 0:
				err = errors.New("give a file or the flags of one event, not both")
			case fromFlags:
				event, err = flags.event()
				path = flags.dataPath()
			case len(args) > 0:
				path = args[0]
			case term.IsTerminal(int(os.Stdin.Fd())):
				err = errors.New("no events; give a file, a pipe, or --entity and --type")
			}
			if err != nil {
				return withUsageHint(cmd, err)
			}
			a.warnOfIgnoredInput(path, event != nil && !cmd.Flags().Changed("data"))
			result, err := a.publish(a.untilSignal(cmd.Context()), flags, event, path)
			if err != nil {
				return err
			}
			summary := "appended " + text.Count(result.Stored, "event")
			if result.Duplicates > 0 {
				summary += "; skipped " + text.Count(result.Duplicates, "duplicate") + " of a recent ID"
			}
			return printResult(cmd.OutOrStdout(), flags.asJSON, result, summary)
		},
	}
	set := cmd.Flags()
	set.StringVarP(&flags.config, "config", "c", defaultConfig, "the host's `FILE`")
	set.StringVar(&flags.store, "store", "", "the store, if the file has several")
	set.StringVar(&flags.tenant, "tenant", "", "the tenant of events that name none")
	set.StringVar(&flags.subject, "subject", "", "the NATS `SUBJECT` in a stream of CloudEvents; {NAME} stands for an event's attribute")
	set.BoolVar(&flags.asJSON, "json", false, "print the result as JSON")
	set.StringVar(&flags.entity, "entity", "", "the event's entity, as `TYPE.ID`")
	set.StringVar(&flags.eventType, "type", "", "the event's type")
	set.StringVar(&flags.data, "data", "", "the event's data, as `JSON`, @FILE, or - for standard input")
	set.StringVar(&flags.codec, "codec", "", "the `CODEC` of the data: json (the default), binary, msgpack or protobuf")
	set.StringVar(&flags.id, "id", "", "the event's ID (default: a new one)")
	set.StringArrayVar(&flags.meta, "meta", nil, "a `KEY=VALUE` of the event's metadata; may be repeated")
	return cmd
}

func (f publishFlags) event() (event *host.Event, err error) {
	if f.entity == "" || f.eventType == "" {
		return nil, errors.New("an event needs both --entity and --type")
	}
	event = &host.Event{ID: f.id, Entity: f.entity, Type: f.eventType, Codec: f.codec, Meta: map[string]string{}}
	for _, pair := range f.meta {
		key, value, ok := strings.Cut(pair, "=")
		if _, repeated := event.Meta[key]; !ok || repeated {
			return nil, fmt.Errorf("--meta %q: write KEY=VALUE, once for each key", pair)
		}
		event.Meta[key] = value
	}
	event.Data, err = f.eventData()
	return event, err
}

// publish appends event, or if that is nil the events at path.
func (a *app) publish(ctx context.Context, flags publishFlags, event *host.Event, path string) (result events.Result, err error) {
	file, err := a.loadToConnect(flags.config)
	if err != nil {
		return result, err
	}
	conn, err := broker.Connect(ctx, file.NATS, a.log)
	if err != nil {
		return result, err
	}
	defer func() { err = errors.Join(err, conn.Close()) }()
	if err := conn.DiskErr(ctx); err != nil {
		return result, err
	}
	defer func() {
		// The server does not reply to the write that fills the disk.
		if err != nil && ctx.Err() == nil {
			err = errors.Join(conn.DiskErr(ctx), err)
		}
	}()
	ctx = conn.WithElectionWarnings(ctx)
	publisher, err := a.newPublisher(ctx, conn, file, flags)
	if err != nil {
		return result, err
	}

	if event != nil {
		if err := publisher.Check(event); err != nil {
			return result, err
		}
		return publisher.Append(ctx, func(yield func(*host.Event, error) bool) { yield(event, nil) }, 1)
	}
	input, err := publisher.Open(ctx, path)
	if err != nil {
		return result, err
	}
	defer input.Close()
	return input.Append(ctx)
}

// newPublisher opens the store that the flags name, or the file's default one.
func (a *app) newPublisher(ctx context.Context, conn *broker.Broker, file *config.File, flags publishFlags) (*events.Publisher, error) {
	store, err := file.Store(flags.store)
	if err != nil {
		return nil, fmt.Errorf("%w; choose one with publish --store", err)
	}
	isCloud := store.Layout().CloudEvents
	switch err := store.CheckAppend(); {
	case isCloud && flags.tenant != "":
		return nil, fmt.Errorf("the store %q has no tenancy; drop --tenant", store.Name)
	case !isCloud && err != nil:
		return nil, fmt.Errorf(`%w; publish with any NATS client, or set format = "cloudevents" if it holds CloudEvents`, err)
	case !isCloud && flags.subject != "":
		return nil, fmt.Errorf("the store %q makes each subject of the event's entity and type; drop --subject", store.Name)
	}
	opened, err := conn.OpenStore(ctx, store)
	if err != nil {
		return nil, err
	}
	publisher := &events.Publisher{Store: opened, Tenancy: store.Tenancy, Tenant: flags.tenant, MaxPayload: conn.MaxPayload(), Log: a.log}
	if isCloud {
		publisher.Stream, err = events.OpenCloudStream(ctx, conn.JetStream(), store.Stream, flags.subject)
	}
	return publisher, err
}
