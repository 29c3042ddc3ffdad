// Package format versions the streams and buckets that the host keeps for itself.
package format

import (
	"fmt"

	"github.com/nats-io/nats.go/jetstream"
)

// Key is the metadata key of a stream's or a durable's format version.
const Key = "rita-host.format"

const streamVersion = "1"

// Metadata marks a new stream.
func Metadata() map[string]string { return map[string]string{Key: streamVersion} }

// Check refuses a stream of another format.
func Check(stream jetstream.StreamConfig) error {
	if found := stream.Metadata[Key]; found != streamVersion {
		return fmt.Errorf("the stream %s has format %q and this version knows %s; upgrade rita-host", stream.Name, found, streamVersion)
	}
	return nil
}
