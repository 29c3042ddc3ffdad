package rita

import (
	"crypto/sha256"
	"encoding/base64"
	"encoding/binary"
	"encoding/hex"
	"strings"

	"github.com/rita-host/rita-host/abi"
)

// DeriveKey returns 32 hex digits that depend on every part and on nothing else.
// Keys are stored outside the host, so this function never changes.
func DeriveKey(parts ...string) string {
	input := make([]byte, 0, 256)
	for _, part := range parts {
		input = append(binary.AppendUvarint(input, uint64(len(part))), part...)
	}
	sum := sha256.Sum256(input)
	var digits [32]byte
	hex.Encode(digits[:], sum[:16])
	return string(digits[:])
}

// IdempotencyKey is the key of one reactor's deliveries of an event.
func (l Layout) IdempotencyKey(reactor string, ev *abi.Event) string {
	if l.CloudEvents {
		// The first part keeps these keys apart from those of other plain streams.
		return DeriveKey("cloudevents", reactor, l.Plain, ev.Meta["source"], ev.ID)
	}
	if l.Plain != "" {
		return DeriveKey(reactor, ev.Subject, ev.ID, l.Plain)
	}
	// The subject holds store and tenant, and tells apart two events whose
	// publisher gave them one ID.
	return DeriveKey(reactor, ev.Subject, ev.ID)
}

// StateToken turns any string into one token of a KV key: "_" and its base64, or
// "=" and a hash of a long one. It is a stored format.
func StateToken(text string) string {
	const longestKept = 96
	if len(text) > longestKept {
		return "=" + DeriveKey(text)
	}
	return "_" + base64.RawURLEncoding.EncodeToString([]byte(text))
}

// ParseStateToken returns the text of a [StateToken], or else the hash that stands for it.
// A token that another program wrote counts as a hash.
func ParseStateToken(token string) (text, hash string) {
	decoded, err := base64.RawURLEncoding.DecodeString(strings.TrimPrefix(token, "_"))
	if err == nil && StateToken(string(decoded)) == token {
		return string(decoded), ""
	}
	return "", strings.TrimPrefix(token, "=")
}
