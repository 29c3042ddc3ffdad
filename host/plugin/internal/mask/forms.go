package mask

import (
	"encoding/base64"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"net/url"
	"slices"
	"strconv"
	"strings"
)

// forms lists the ways in which a secret turns up in text by accident.
func forms(secret string) []string {
	trimmed := strings.TrimSpace(secret)
	if trimmed == "" {
		return nil
	}
	derived := slices.Concat(encodings(secret), encodings(trimmed))
	for line := range strings.FieldsFuncSeq(secret, func(r rune) bool { return r == '\n' || r == '\r' }) {
		derived = append(derived, strings.TrimSpace(line))
	}
	return append(slices.DeleteFunc(derived, func(form string) bool { return len(form) < minFragment }), trimmed)
}

func encodings(secret string) []string {
	query, digits := url.QueryEscape(secret), hex.EncodeToString([]byte(secret))
	plainJSON := jsonString(secret, false)
	return slices.Concat([]string{
		strings.ToLower(secret), // as a host name
		query,
		strings.ReplaceAll(query, "+", "%20"),
		url.PathEscape(secret),
		(&url.URL{Path: secret}).EscapedPath(),
		url.User(secret).String(),
		inner(strconv.Quote(secret)),
		inner(strconv.QuoteToASCII(secret)),
		jsonString(secret, true),
		plainJSON,
		strings.ReplaceAll(plainJSON, "/", `\/`),
		digits,
		strings.ToUpper(digits),
		inner(fmt.Sprintf("%d", []byte(secret))),
	}, base64Forms(base64.StdEncoding, secret), base64Forms(base64.URLEncoding, secret))
}

// base64Forms also finds a secret inside a longer encoded text, such as Basic
// credentials: at each of three offsets, by the digits that depend on it alone.
func base64Forms(encoding *base64.Encoding, secret string) []string {
	const bitsPerDigit = 6
	whole := encoding.EncodeToString([]byte(secret))
	list := []string{whole, strings.TrimRight(whole, "=")}
	for offset := range 3 {
		digits := encoding.EncodeToString(append(make([]byte, offset), secret...))
		first, end := (8*offset+bitsPerDigit-1)/bitsPerDigit, 8*(offset+len(secret))/bitsPerDigit
		list = append(list, digits[first:end])
	}
	return list
}

func jsonString(text string, escapeHTML bool) string {
	var out strings.Builder
	encoder := json.NewEncoder(&out)
	encoder.SetEscapeHTML(escapeHTML)
	_ = encoder.Encode(text) // a string always encodes
	return inner(strings.TrimSpace(out.String()))
}

// inner drops quotes or brackets.
func inner(text string) string { return text[1 : len(text)-1] }
