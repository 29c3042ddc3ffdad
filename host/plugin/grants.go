package plugin

import (
	"context"
	"crypto/x509"
	"errors"
	"fmt"
	"iter"
	"net/http"

	"github.com/rita-host/rita-host/abi"
	"github.com/rita-host/rita-host/host/plugin/internal/egress"
	"github.com/rita-host/rita-host/internal/invalid"
	"github.com/rita-host/rita-host/internal/mask"
	"github.com/rita-host/rita-host/internal/rita"
)

// Grants is what a guest may do beyond computing and logging. The zero value grants
// nothing. Each field's key in host.toml is in parentheses, and errors use that key.
type Grants struct {
	// AllowHTTP (allow_http) lists origins: "https://api.example.com",
	// "https://*.example.com:8443".
	AllowHTTP []string
	// AllowPrivateHTTP (allow_private_http) lets granted names resolve to
	// loopback, private and link-local addresses.
	AllowPrivateHTTP bool
	// HTTPHeaders (http_headers) are attached by the host and never shown to
	// the guest.
	HTTPHeaders []Header
	// HTTPCA (http_ca) holds certificates in PEM, trusted in addition to the system's.
	HTTPCA []byte
	// HTTPClientCerts (http_client_certs) are presented by the host and never shown to
	// the guest.
	HTTPClientCerts []ClientCert
	// Transport handles requests instead of the network. The rules on origins, redirects,
	// attached headers and limits still apply; the address check, HTTPCA, HTTPClientCerts and
	// the proxy variables do not. Default: the network.
	Transport http.RoundTripper
	// Config (config) and Secrets (secrets) are values that the guest can read. Secrets are
	// masked in everything that the plugin logs or returns.
	Config, Secrets map[string]string
	// State (kv) stores the guest's keys. If it is nil, state is not granted.
	State State
	// AllowEmit (allow_emit) lists reactor filters for the events that the
	// guest may emit.
	AllowEmit []string
	// Emitter publishes those events. Without one, an emit fails.
	Emitter Emitter
	// Timers (timers) stores the guest's timers. If it is nil, they are not granted.
	Timers Timers
	// AllowRead (allow_read) lists reactor filters for the past events that the guest may read.
	AllowRead []string
	// History reads those events. Without one, a read fails.
	History History
	// AllowPublish (allow_publish) and AllowCall (allow_call) list the subjects, with wildcards,
	// that the guest may send to. No subject that starts with "$" or "_" is ever granted.
	AllowPublish, AllowCall []string
	// Publisher stores the published messages. Without one, a publish fails.
	Publisher Publisher
	// Call answers the guest's calls, over NATS or in this process. It is called concurrently,
	// and must return when ctx ends. An error that wraps no [abi.Code] reaches the guest as
	// [abi.CodeUnavailable]. Without it, a call fails.
	Call func(ctx context.Context, request *abi.Message) (reply *abi.Message, err error)
}

// Header is a secret header for one exact origin, which AllowHTTP must grant.
// Its value is Prefix+Secret, as in "Bearer " + key.
type Header struct{ Origin, Name, Prefix, Secret string }

// ClientCert is a TLS client certificate for one exact https origin, which AllowHTTP must
// grant. No other origin or proxy gets it.
type ClientCert struct {
	Origin string
	// Cert is the certificate followed by any intermediates, and Key its private key with no
	// passphrase. Both are in PEM, and may be the same text.
	Cert, Key []byte
}

// State stores one reactor's keys, separately for each tenant. Its methods are called
// concurrently, and must return when ctx ends. An error that wraps no [abi.Code] reaches
// the guest as [abi.CodeUnavailable].
type State interface {
	// Get fails with [abi.CodeNotFound].
	Get(ctx context.Context, tenant, key string) (abi.Entry, error)
	// Put fails with [abi.CodeConflict], or with [abi.CodeLimit] over a quota.
	// The TTL is in whole seconds, and Put may keep the value.
	Put(ctx context.Context, tenant string, w abi.Write) (revision uint64, err error)
	// Delete succeeds for a key that does not exist.
	Delete(ctx context.Context, tenant, key string) error
}

// Emitter publishes follow-up events.
type Emitter interface {
	// Emit publishes the events of one delivery or batch in order, with ID, Tenant, Time, Codec and
	// Meta set. It is called concurrently, and must return when ctx ends. After an error the
	// delivery is retried, with the same IDs.
	Emit(ctx context.Context, events ...*abi.Event) error
}

// Publisher stores messages in streams.
type Publisher interface {
	// Publish is [Emitter.Emit] for messages. Each has its ID in the header Nats-Msg-Id.
	Publish(ctx context.Context, messages ...*abi.Message) error
}

// Timers stores one reactor's timers.
type Timers interface {
	// ChangeTimers makes the changes of one delivery or batch, of which the last for a key counts.
	// It is called concurrently, and must return when ctx ends. After an error the delivery is retried.
	ChangeTimers(ctx context.Context, changes ...abi.TimerChange) error
}

// History reads past events.
type History interface {
	// History returns the events of an entity in the tenant of current that the filters select,
	// oldest first. They are those with a sequence above after that were stored before current,
	// or before it fell due. It fails with [abi.CodeDenied] if the filters cannot select any.
	History(ctx context.Context, current *abi.Event, entity string, filters []string, after uint64) iter.Seq2[*abi.Event, error]
}

// Validate returns an error that lists every problem in the grants, or nil. It does not
// use the network, and does not need the interfaces, Call or the values of secrets. Of a
// [ClientCert] with no Key, it checks only the origin.
func (g Grants) Validate() error {
	_, err := g.check(false)
	return err
}

// check validates the grants, and returns those for HTTP in parsed form.
func (g Grants) check(needKeys bool) (egress.Policy, error) {
	var problems []error
	note := func(key string, problem error) {
		problems = append(problems, &invalid.Error{Field: key, Problem: maskError(mask.ForGrants(g.Secrets, g.HTTPHeaders), problem).Error()})
	}

	policy := egress.Policy{AllowPrivate: g.AllowPrivateHTTP, CA: g.HTTPCA}
	for _, text := range g.AllowHTTP {
		if rule, err := egress.ParseRule(text); err != nil {
			note("allow_http", err)
		} else {
			policy.Rules = append(policy.Rules, rule)
		}
	}
	attached := map[string]bool{}
	for _, header := range g.HTTPHeaders {
		attachment, err := egress.Attach(policy.Rules, header.Origin, header.Name, header.Prefix+header.Secret)
		switch {
		case err != nil:
			note("http_headers", err)
		case attached[attachment.Target()]:
			note("http_headers", fmt.Errorf("the header %s is given twice; remove one", attachment.Target()))
		default:
			attached[attachment.Target()] = true
			policy.Attachments = append(policy.Attachments, attachment)
		}
	}
	certified := map[string]bool{}
	for _, given := range g.HTTPClientCerts {
		certificate, err := egress.NewCertificate(policy.Rules, given.Origin)
		if err == nil && (needKeys || len(given.Key) > 0) {
			err = certificate.Load(given.Cert, given.Key)
		}
		switch {
		case err != nil:
			note("http_client_certs", err)
		case certified[certificate.Origin()]:
			note("http_client_certs", fmt.Errorf("the origin %s has two certificates; remove one", certificate.Origin()))
		default:
			certified[certificate.Origin()] = true
			policy.Certificates = append(policy.Certificates, certificate)
		}
	}
	if len(g.HTTPCA) > 0 && !x509.NewCertPool().AppendCertsFromPEM(g.HTTPCA) {
		note("http_ca", errors.New("it contains no certificate; give one in PEM, which starts with -----BEGIN CERTIFICATE-----"))
	}
	for _, err := range rita.CheckFilters(g.AllowEmit) {
		note("allow_emit", err)
	}
	for _, err := range rita.CheckReadGrants(g.AllowRead) {
		note("allow_read", err)
	}
	for _, err := range rita.CheckSubjectGrants(g.AllowPublish) {
		note("allow_publish", err)
	}
	for _, err := range rita.CheckSubjectGrants(g.AllowCall) {
		note("allow_call", err)
	}
	return policy, errors.Join(problems...)
}
