package rita

import (
	"cmp"
	"maps"
	"net/url"
	"slices"
	"strings"
)

const attributePrefix = "ce-"

// readBinary reads a CloudEvent whose attributes are headers.
func (ce *CloudEvent) readBinary(msg Message, contentType string) error {
	for _, name := range slices.Sorted(maps.Keys(msg.Header)) {
		if !isAttributeHeader(name) {
			continue
		}
		for _, value := range msg.Header[name] {
			if err := ce.set(name[len(attributePrefix):], decodeHeaderValue(value)); err != nil {
				return err
			}
		}
	}
	// Events that were relayed from HTTP have Content-Type in place of ce-datacontenttype.
	err := ce.set("datacontenttype", cmp.Or(ce.Attributes["datacontenttype"], contentType))
	ce.binary, ce.data, ce.codec = true, msg.Data, codecOf(ce.Attributes["datacontenttype"])
	return err
}

func isAttributeHeader(name string) bool {
	return len(name) >= len(attributePrefix) && strings.EqualFold(name[:len(attributePrefix)], attributePrefix)
}

func hasAttributeHeader(header map[string][]string) bool {
	return slices.ContainsFunc(slices.Collect(maps.Keys(header)), isAttributeHeader)
}

// firstValue returns the first value of a header, in any case. Of several spellings it
// always takes the same one.
func firstValue(header map[string][]string, name string) (value string) {
	spelling := ""
	for key, values := range header {
		if len(values) > 0 && key > spelling && strings.EqualFold(key, name) {
			spelling, value = key, values[0]
		}
	}
	return value
}

// decodeHeaderValue removes any quotes, and then one round of percent-encoding. The Go SDK
// encodes nothing, so a value that cannot be the result of an encoding, such as "5%", is kept.
func decodeHeaderValue(value string) string {
	value = unquote(value)
	if decoded, err := url.PathUnescape(value); err == nil {
		return decoded
	}
	return value
}

// unquote returns the content of a quoted string of RFC 7230, and any other value as it is.
func unquote(value string) string {
	if !strings.HasPrefix(value, `"`) {
		return value
	}
	var content []byte
	for i := 1; i < len(value); i++ {
		switch isLast := i == len(value)-1; {
		case value[i] == '"' && isLast:
			return string(content)
		case value[i] == '"':
			return value
		case value[i] == '\\' && !isLast:
			i++
		}
		content = append(content, value[i])
	}
	return value
}
