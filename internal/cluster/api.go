package cluster

import (
	"context"
	"encoding/json"
	"errors"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/nats-io/nats.go/jetstream"
)

// APIPrefix is what the subjects of js's requests start with.
func APIPrefix(js jetstream.JetStream) string {
	switch opts := js.Options(); {
	case opts.Domain != "":
		return "$JS." + opts.Domain + ".API."
	case opts.APIPrefix == "":
		return jetstream.DefaultAPIPrefix
	default:
		return strings.TrimSuffix(opts.APIPrefix, ".") + "."
	}
}

// query and reply have the fields of the requests whose answers the client cuts
// short, or which it makes only through the leader of a stream.
type query struct {
	Offset   int    `json:"offset"`
	Subjects string `json:"subjects_filter,omitempty"`
}

type reply[Consumer string | *jetstream.ConsumerInfo] struct {
	Error     *jetstream.APIError    `json:"error"`
	Total     int                    `json:"total"`
	Streams   []string               `json:"streams"`
	Consumers []Consumer             `json:"consumers"`
	Missing   []string               `json:"missing"`
	Cluster   *jetstream.ClusterInfo `json:"cluster"`
}

func request[C string | *jetstream.ConsumerInfo](ctx context.Context, js jetstream.JetStream, subject string, q query) (r reply[C], _ error) {
	if _, bounded := ctx.Deadline(); !bounded {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, js.Options().DefaultTimeout)
		defer cancel()
	}
	body, err := json.Marshal(q)
	if err != nil {
		return r, err
	}
	msg, err := js.Conn().RequestWithContext(ctx, APIPrefix(js)+subject, body)
	if err == nil {
		err = json.Unmarshal(msg.Data, &r)
	}
	if err == nil && r.Error != nil {
		err = r.Error
	}
	return r, err
}

// listNames makes a request that only the leader of the metadata answers.
func listNames(ctx context.Context, js jetstream.JetStream, subject string) (names []string, _ error) {
	for {
		r, err := request[string](ctx, js, subject, query{Offset: len(names)})
		names = slices.Concat(names, r.Streams, r.Consumers)
		if err != nil || len(names) >= r.Total || len(r.Streams)+len(r.Consumers) == 0 {
			return names, err
		}
	}
}

// CountSubjects has the stream's leader count the subjects that match a filter.
func CountSubjects(ctx context.Context, js jetstream.JetStream, stream, filter string) (uint64, error) {
	count := func(ctx context.Context) (uint64, error) {
		// The page past the last has the total and no names.
		r, err := request[string](ctx, js, "STREAM.INFO."+stream, query{Offset: math.MaxInt32, Subjects: filter})
		if err == nil {
			err = led(r.Cluster)
		}
		return uint64(r.Total), err
	}
	if p, ok := js.(patient); ok {
		return ask(ctx, p, stream, "", count)
	}
	return count(ctx)
}

// listTry outlasts the 4 seconds for which the server waits for each consumer.
const listTry = 5 * time.Second

// Consumers lists a stream's consumers. The server leaves out those that have no
// leader, so it waits for them, and names the ones that stay silent.
func Consumers(ctx context.Context, js jetstream.JetStream, stream string) (found []*jetstream.ConsumerInfo, silent []string, err error) {
	list := func(ctx context.Context) (struct{}, error) {
		all, missing, err := listConsumers(ctx, js, stream)
		if err == nil {
			if found, silent = all, missing; len(silent) > 0 {
				err = errLeaderless
			}
		}
		return struct{}{}, err
	}
	if IsPatient(js) {
		_, err = retryEvery(ctx, js.Conn(), listTry, list)
	} else {
		_, err = list(ctx)
	}
	if len(silent) > 0 && !errors.Is(err, context.Canceled) {
		err = nil
	}
	return found, silent, err
}

func listConsumers(ctx context.Context, js jetstream.JetStream, stream string) (found []*jetstream.ConsumerInfo, silent []string, _ error) {
	for offset, total := 0, 1; offset < total; {
		r, err := request[*jetstream.ConsumerInfo](ctx, js, "CONSUMER.LIST."+stream, query{Offset: offset})
		if err != nil {
			return nil, nil, err
		}
		// One whose nodes are known to be down is in both lists.
		unknown := slices.DeleteFunc(r.Missing, func(name string) bool {
			return slices.ContainsFunc(r.Consumers, func(c *jetstream.ConsumerInfo) bool { return c.Config.Name == name || c.Name == name })
		})
		offset, total = offset+max(len(r.Consumers)+len(unknown), 1), r.Total
		found = append(found, r.Consumers...)
		silent = append(silent, slices.DeleteFunc(unknown, isPeek)...)
	}
	return found, silent, nil
}
