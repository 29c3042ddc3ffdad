package cli

import (
	"cmp"
	"encoding/base64"
	"fmt"
	"time"
	"unicode/utf8"

	"github.com/rita-host/rita-host/internal/inspect"
)

// StateReport is the JSON form of a key. It has one of the first three fields, and one of the two for the value.
type StateReport struct {
	Key         *string   `json:"key,omitempty"`
	KeyBase64   []byte    `json:"key_base64,omitempty"`
	KeyHash     string    `json:"key_hash,omitempty"`
	Tenant      string    `json:"tenant,omitempty"`
	TenantHash  string    `json:"tenant_hash,omitempty"`
	Value       *string   `json:"value,omitempty"`
	ValueBase64 []byte    `json:"value_base64,omitempty"`
	Revision    uint64    `json:"revision"`
	Written     time.Time `json:"written"`
	Expires     time.Time `json:"expires,omitzero"`
}

// stateChange is the JSON form of a put or a delete.
type stateChange struct {
	Reactor  string `json:"reactor"`
	Store    string `json:"store"`
	Revision uint64 `json:"revision"`
}

func newStateReport(e *inspect.Entry) StateReport {
	r := StateReport{Tenant: e.Tenant, Revision: e.Revision, Written: e.Written, Expires: e.Expires}
	if e.Tenant == "" {
		r.TenantHash = e.TenantHash
	}
	if e.Key == "" && e.KeyHash != "" {
		r.KeyHash = e.KeyHash
	} else {
		r.Key, r.KeyBase64 = textOrBytes([]byte(e.Key))
	}
	r.Value, r.ValueBase64 = textOrBytes(e.Value)
	return r
}

func textOrBytes(data []byte) (*string, []byte) {
	if utf8.Valid(data) {
		return new(string(data)), nil
	}
	return nil, data
}

// stateCell marks in parentheses what is not the text itself.
func stateCell(plain *string, binary []byte, hash string) string {
	switch {
	case hash != "":
		return "(hash " + hash + ")"
	case plain == nil:
		return "(base64 " + base64.StdEncoding.EncodeToString(binary) + ")"
	}
	return cmp.Or(*plain, "(empty)")
}

func stateTable(tenancy bool) listFormat[StateReport] {
	line := func(tenant string, cells ...string) string {
		if tenancy {
			return row(append([]string{tenant}, cells...)...)
		}
		return row(cells...)
	}
	return listFormat[StateReport]{
		header: line("TENANT", "KEY", "REVISION", "WRITTEN", "EXPIRES", "VALUE"),
		empty:  "no keys",
		item: func(r StateReport) string {
			expires := "never"
			if !r.Expires.IsZero() {
				expires = formatTime(r.Expires)
			}
			return line(stateCell(&r.Tenant, nil, r.TenantHash), stateCell(r.Key, r.KeyBase64, r.KeyHash), fmt.Sprint(r.Revision),
				formatTime(r.Written), expires, truncate(stateCell(r.Value, r.ValueBase64, ""), 60))
		},
	}
}
