package config

import (
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/rita-host/rita-host/cmd/rita-host/internal/watch"
	"github.com/rita-host/rita-host/host/plugin"
)

const maxPEMSize = 4 << 20

// Grants is what a reactor's module may do, with its secrets not yet read.
type Grants struct {
	AllowHTTP        []string
	AllowPrivateHTTP bool
	HTTPHeaders      []Header
	HTTPClientCerts  []ClientCert
	// HTTPCA is a path.
	HTTPCA  string
	Config  map[string]string
	Secrets map[string]Secret
	KV      bool
	// KVQuota is 0 for the library's default.
	KVQuota   int64
	AllowEmit []string
	// Timers is a copy of the durable's setting.
	Timers                             bool
	AllowRead, AllowPublish, AllowCall []string
	// Unread has a problem for each value that cannot be read, and is left out above.
	Unread Problems
}

// Header is a secret that the host attaches to calls to one origin.
type Header struct {
	Origin, Name, Prefix string
	Secret               Secret
}

// ClientCert is the TLS certificate that the host presents to one origin. Cert and Key are paths.
type ClientCert struct{ Origin, Cert, Key string }

// check reports the sandbox's validation errors. Headers and certificates are checked only in a
// reactor, which may add the allow_http for them. A reactor does not repeat the errors of [defaults].
func (g Grants) check(t *table, inDefaults bool) {
	if t.has("kv_quota") && !g.KV && !inDefaults {
		t.warnf("kv_quota", "has no effect; add kv = true")
	}
	if inDefaults || !g.knowsOrigins() {
		g.HTTPHeaders, g.HTTPClientCerts = nil, nil
	}
	for _, problem := range validationProblems(g.withoutSecrets().Validate()) {
		// readAllowHTTP has reported its own errors.
		if t.has(problem.Key) && problem.Key != "allow_http" || problem.Key == "http_headers" || problem.Key == "http_client_certs" {
			t.errorf(problem.Key, "%s", problem.Message)
		}
	}
}

// knowsOrigins reports whether all of allow_http is read and valid. If not, what depends on
// one of its origins cannot be checked.
func (g Grants) knowsOrigins() bool {
	return !slices.ContainsFunc(g.Unread, func(p Problem) bool { return p.Key == "allow_http" }) &&
		plugin.Grants{AllowHTTP: g.AllowHTTP}.Validate() == nil
}

// IsValid reports whether the grants are free of the errors that parsing reports.
func (g Grants) IsValid() bool { return g.withoutSecrets().Validate() == nil }

// OnlyConfig returns the grants with nothing but their config.
func (g Grants) OnlyConfig() Grants {
	return Grants{Config: g.Config, Unread: slices.DeleteFunc(slices.Clone(g.Unread), func(p Problem) bool { return p.Key != "config" })}
}

// Includes reports whether g grants everything that other does. If not, a grant was withdrawn.
func (g Grants) Includes(other Grants) bool {
	return includes(g.AllowHTTP, other.AllowHTTP) && includes(g.AllowEmit, other.AllowEmit) && includes(g.HTTPHeaders, other.HTTPHeaders) &&
		includes(g.certifiedOrigins(), other.certifiedOrigins()) &&
		includes(slices.Collect(maps.Keys(g.Secrets)), slices.Collect(maps.Keys(other.Secrets))) &&
		includes(g.AllowRead, other.AllowRead) && includes(g.AllowPublish, other.AllowPublish) && includes(g.AllowCall, other.AllowCall) &&
		(g.Timers || !other.Timers) && (g.KV || !other.KV) && (g.AllowPrivateHTTP || !other.AllowPrivateHTTP)
}

// certifiedOrigins leaves out the paths, as other files for an origin are a rotation.
func (g Grants) certifiedOrigins() (origins []string) {
	for _, c := range g.HTTPClientCerts {
		origins = append(origins, c.Origin)
	}
	return origins
}

func includes[T comparable](all, some []T) bool {
	return !slices.ContainsFunc(some, func(item T) bool { return !slices.Contains(all, item) })
}

func (g Grants) withoutSecrets() plugin.Grants {
	grants := plugin.Grants{
		AllowHTTP: g.AllowHTTP, AllowPrivateHTTP: g.AllowPrivateHTTP, Config: g.Config, AllowEmit: g.AllowEmit,
		AllowRead: g.AllowRead, AllowPublish: g.AllowPublish, AllowCall: g.AllowCall,
	}
	for _, h := range g.HTTPHeaders {
		grants.HTTPHeaders = append(grants.HTTPHeaders, plugin.Header{Origin: h.Origin, Name: h.Name, Prefix: h.Prefix})
	}
	for _, c := range g.HTTPClientCerts {
		grants.HTTPClientCerts = append(grants.HTTPClientCerts, plugin.ClientCert{Origin: c.Origin})
	}
	return grants
}

// Resolve reads the current secrets and certificates. The error names each one, and each value,
// that is missing. So that a module can be checked without them, a missing secret gets a
// placeholder, and the rest is left out.
func (g Grants) Resolve() (plugin.Grants, error) {
	grants := g.withoutSecrets()
	var missing []error
	// Not wrapped: a missing file must not be mistaken for a missing module.
	note := func(what string, err error) { missing = append(missing, errors.New(what+": "+err.Error())) }
	reveal := func(what string, secret Secret) string {
		value, err := secret.Reveal()
		if err != nil {
			note(what, err)
			return "unavailable-secret"
		}
		return value
	}
	for _, problem := range g.Unread {
		missing = append(missing, errors.New(problem.String()))
	}
	grants.Secrets = map[string]string{}
	for _, name := range slices.Sorted(maps.Keys(g.Secrets)) {
		grants.Secrets[name] = reveal(fmt.Sprintf("secret %q", name), g.Secrets[name])
	}
	for i, h := range g.HTTPHeaders {
		grants.HTTPHeaders[i].Secret = reveal(fmt.Sprintf("the secret of the header %s for %s", h.Name, h.Origin), h.Secret)
	}
	readPEM := func(what, path string) ([]byte, bool) {
		content, err := (&watch.File{Path: path, MaxSize: maxPEMSize}).Read()
		if err != nil {
			note(what, err)
		}
		return content, err == nil
	}
	if g.HTTPCA != "" {
		grants.HTTPCA, _ = readPEM("http_ca", g.HTTPCA)
	}
	grants.HTTPClientCerts = nil
	for _, c := range g.HTTPClientCerts {
		cert, hasCert := readPEM("the client certificate for "+c.Origin, c.Cert)
		if key, hasKey := readPEM("the client key for "+c.Origin, c.Key); hasCert && hasKey {
			grants.HTTPClientCerts = append(grants.HTTPClientCerts, plugin.ClientCert{Origin: c.Origin, Cert: cert, Key: key})
		}
	}
	if len(g.Unread) > 0 && !g.knowsOrigins() {
		grants.HTTPHeaders, grants.HTTPClientCerts = nil, nil
	}
	return grants, errors.Join(missing...)
}
