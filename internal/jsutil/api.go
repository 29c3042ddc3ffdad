package jsutil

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

// APIPrefix returns the prefix of js's request subjects.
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

// WriteSubject returns where to publish a message for a subject. A KV write to another
// domain or account needs the API prefix, because a leaf node does not pass $KV on.
func WriteSubject(js jetstream.JetStream, subject string) string {
	prefix, domain := APIPrefix(js), js.Options().Domain
	if !strings.HasPrefix(subject, "$KV.") || prefix == jetstream.DefaultAPIPrefix || domain != "" && domain == js.Conn().ConnectedDomain() {
		return subject
	}
	return prefix + subject
}

// query and reply have the fields of the API requests that are made directly, because
// nats.go leaves out a part of their replies or asks the stream's leader first.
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
	State     jetstream.StreamState  `json:"state"`
}

func apiRequest[C string | *jetstream.ConsumerInfo](ctx context.Context, js jetstream.JetStream, subject string, q query) (r reply[C], _ error) {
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

// listNames lists streams or consumers. Only the metadata leader replies to these requests.
func listNames(ctx context.Context, js jetstream.JetStream, subject string) (names []string, _ error) {
	for {
		r, err := apiRequest[string](ctx, js, subject, query{Offset: len(names)})
		names = slices.Concat(names, r.Streams, r.Consumers)
		if err != nil || len(names) >= r.Total || len(r.Streams)+len(r.Consumers) == 0 {
			return names, err
		}
	}
}

// countSubjects has the stream's leader count the subjects that match a filter.
func countSubjects(ctx context.Context, js jetstream.JetStream, stream, filter string) (uint64, error) {
	// The page past the last has the total and no names.
	r, err := readSubjects(ctx, js, stream, query{Offset: math.MaxInt32, Subjects: filter})
	return uint64(r.Total), err
}

// Subjects returns the number of messages on each subject that matches a filter, for up to 100,000 subjects.
func Subjects(ctx context.Context, js jetstream.JetStream, stream, filter string) (map[string]uint64, error) {
	r, err := readSubjects(ctx, js, stream, query{Subjects: filter})
	return r.State.Subjects, err
}

func readSubjects(ctx context.Context, js jetstream.JetStream, stream string, q query) (reply[string], error) {
	read := func(ctx context.Context) (reply[string], error) {
		r, err := apiRequest[string](ctx, js, "STREAM.INFO."+stream, q)
		if err == nil {
			err = requireLeader(r.Cluster)
		}
		return r, err
	}
	if c, ok := js.(client); ok {
		return request(ctx, c, stream, "", read)
	}
	return read(ctx)
}

// Consumers lists a stream's consumers. The server leaves out those that have no
// leader, so it waits for them, and returns the names of any that remain without one.
func Consumers(ctx context.Context, js jetstream.JetStream, stream string) (found []*jetstream.ConsumerInfo, leaderless []string, err error) {
	list := func(ctx context.Context) (struct{}, error) {
		all, missing, err := listConsumers(ctx, js, stream)
		if err == nil {
			if found, leaderless = all, missing; len(leaderless) > 0 {
				err = errNoLeader
			}
		}
		return struct{}{}, err
	}
	if HasRetry(js) {
		cfg := PerRequest
		cfg.Timeout = 5 * time.Second // The server waits 4 seconds for the consumers' replies.
		_, err = untilLeader(ctx, js.Conn(), cfg, list)
	} else {
		_, err = list(ctx)
	}
	if len(leaderless) > 0 && !errors.Is(err, context.Canceled) {
		err = nil
	}
	return found, leaderless, err
}

func listConsumers(ctx context.Context, js jetstream.JetStream, stream string) (found []*jetstream.ConsumerInfo, leaderless []string, _ error) {
	for offset, total := 0, 1; offset < total; {
		r, err := apiRequest[*jetstream.ConsumerInfo](ctx, js, "CONSUMER.LIST."+stream, query{Offset: offset})
		if err != nil {
			return nil, nil, err
		}
		// A consumer whose nodes are known to be down is in both lists.
		unknown := slices.DeleteFunc(r.Missing, func(name string) bool {
			return slices.ContainsFunc(r.Consumers, func(c *jetstream.ConsumerInfo) bool { return c.Config.Name == name || c.Name == name })
		})
		offset, total = offset+max(len(r.Consumers)+len(unknown), 1), r.Total
		found = append(found, r.Consumers...)
		leaderless = append(leaderless, slices.DeleteFunc(unknown, isPeek)...)
	}
	return found, leaderless, nil
}
