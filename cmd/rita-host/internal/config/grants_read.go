package config

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/rita-host/rita-host/host/plugin"
)

const (
	minQuota, maxQuota = 1 << 10, 1 << 40

	wantOrigin = `an origin in quotes, such as "https://api.example.com"`
)

func (g *Grants) read(t *table) {
	// What the table replaces no longer needs the values of [defaults].
	g.Unread = slices.DeleteFunc(slices.Clone(g.Unread), func(p Problem) bool { return t.has(p.Key) })
	g.readAllowHTTP(t)
	t.boolean("allow_private_http", &g.AllowPrivateHTTP)
	t.path("http_ca", &g.HTTPCA)
	g.readHeaders(t)
	g.readClientCerts(t)
	g.readConfig(t)
	g.readSecrets(t)
	t.boolean("kv", &g.KV)
	readParsed(t, "kv_quota", wantSize, sizeWithin(minQuota, maxQuota), &g.KVQuota)
	readList(t, "allow_emit", `["*.*.customer-notified"]`, verbatim, &g.AllowEmit)
	readList(t, "allow_read", `["order"]`, verbatim, &g.AllowRead)
	readList(t, "allow_publish", `["mail.>"]`, verbatim, &g.AllowPublish)
	readList(t, "allow_call", `["prices.*"]`, verbatim, &g.AllowCall)
}

// value returns what a source holds, or else adds to Unread. label names the item of key.
func (g *Grants) value(t *table, key, label string, s source) (string, bool) {
	value, err := t.inputs.value(s)
	if err != nil {
		g.Unread = append(g.Unread, Problem{Key: key, Message: label + ": " + err.Error()})
	}
	return value, err == nil
}

func (g *Grants) readAllowHTTP(t *table) {
	const key = "allow_http"
	items, ok := lookup[[]any](t, key, `a list such as ["https://api.example.com", { env = "API_ORIGIN" }]`)
	if !ok {
		return
	}
	g.AllowHTTP = nil
	for i, item := range items {
		label := fmt.Sprint("entry ", i+1)
		s, ok := t.parseSource(key, label, item, wantOrigin)
		if !ok {
			continue
		}
		if origin, ok := g.value(t, key, label, s); ok {
			for _, problem := range validationProblems(plugin.Grants{AllowHTTP: []string{origin}}.Validate()) {
				t.errorf(key, "%s", s.explain(errors.New(problem.Message)))
			}
			g.AllowHTTP = append(g.AllowHTTP, origin)
		}
	}
}

func (g *Grants) readConfig(t *table) {
	const key = "config"
	items, ok := lookup[map[string]any](t, key, `a table such as { team = "shop", url = { env = "API_URL" } }`)
	if !ok {
		return
	}
	g.Config = map[string]string{}
	for _, name := range slices.Sorted(maps.Keys(items)) {
		if inner, isTable := items[name].(map[string]any); isTable && inner["env"] == nil && inner["file"] == nil {
			t.errorf(key, `%s is a table with no env or file; write { env = "NAME" } or { file = "path" }, or put a name that has a dot in quotes`, name)
		} else if s, ok := t.parseSource(key, name, items[name], "the value in quotes"); ok {
			if value, ok := g.value(t, key, name, s); ok {
				g.Config[name] = value
			}
		}
	}
}

// readOrigin reads the origin of entry number i of key. It returns false if there is none to use.
func (g *Grants) readOrigin(entry *table, key string, i int) (string, bool) {
	s, ok := entry.source("origin", wantOrigin)
	if !ok {
		return "", false
	}
	return g.value(entry, key, fmt.Sprintf("entry %d: origin", i+1), s)
}

func (g *Grants) readHeaders(t *table) {
	entries := t.tables("http_headers")
	if t.has("http_headers") {
		g.HTTPHeaders = nil
	}
	for i, entry := range entries {
		entry.place = fmt.Sprintf("%s: http_headers: entry %d", t.place, i+1)
		origin, hasOrigin := g.readOrigin(entry, "http_headers", i)
		h := Header{Origin: origin}
		entry.text("name", &h.Name)
		entry.text("prefix", &h.Prefix)
		entry.secret("secret", &h.Secret)
		entry.refuseUnknownKeys()
		if !entry.has("origin") || !entry.has("name") || !entry.has("secret") {
			entry.errorf("", `is incomplete; write { origin = "https://api.example.com", name = "Authorization", prefix = "Bearer ", secret = { env = "KEY" } }`)
		} else if hasOrigin {
			g.HTTPHeaders = append(g.HTTPHeaders, h)
		}
	}
}

func (g *Grants) readClientCerts(t *table) {
	const key = "http_client_certs"
	if t.has(key) {
		g.HTTPClientCerts = nil
	}
	for i, entry := range t.tables(key) {
		entry.place = fmt.Sprintf("%s: %s: entry %d", t.place, key, i+1)
		origin, hasOrigin := g.readOrigin(entry, key, i)
		c := ClientCert{Origin: origin}
		complete := entry.has("origin") && entry.has("cert") && entry.has("key")
		for _, name := range []string{"cert", "key"} {
			if value, _ := entry.values[name].(string); strings.Contains(value, "-----BEGIN") {
				entry.refuse(name, "is PEM; put it into a file and write that file's path")
			}
		}
		entry.path("cert", &c.Cert)
		entry.path("key", &c.Key)
		entry.refuseUnknownKeys()
		if !complete {
			entry.errorf("", `is incomplete; write { origin = "https://api.example.com", cert = "client.pem", key = "client-key.pem" }`)
		} else if hasOrigin && c.Cert != "" && c.Key != "" {
			g.HTTPClientCerts = append(g.HTTPClientCerts, c)
		}
	}
}

func (g *Grants) readSecrets(t *table) {
	values, ok := lookup[map[string]any](t, "secrets", `a table such as { signing_key = { env = "MAIL_KEY" } }`)
	if !ok {
		return
	}
	g.Secrets = map[string]Secret{}
	sources := t.child(t.place+": secrets", values)
	for _, name := range slices.Sorted(maps.Keys(values)) {
		var secret Secret
		sources.secret(name, &secret)
		g.Secrets[name] = secret
	}
}
