package linker

import (
	"bytes"
	"fmt"

	"github.com/tetratelabs/wazero/api"
)

// blockSize is the unit in which a snapshot leaves out zeros. An instance does not touch the
// pages that they would fill, so those take no RAM.
const blockSize = 4096

func variableName(i int) string { return fmt.Sprint("global", i) }

// Snapshot returns the program as a module that starts in the state of an instance of what
// [Program.Link] returned. No call of the instance may be running or have failed. The stack,
// which must come first in memory, is left out.
func (p *Program) Snapshot(instance api.Module, options Options) ([]byte, error) {
	out, err := p.output(options)
	if err != nil {
		return nil, err
	}
	variables := make([]int32, len(p.variables))
	for i := range variables {
		variables[i] = api.DecodeI32(instance.ExportedGlobal(variableName(i)).Get())
	}
	memory, _ := instance.Memory().Read(0, instance.Memory().Size())
	var zeros [blockSize]byte
	start := int(variables[0]) / blockSize * blockSize
	for at := start; at <= len(memory); at += blockSize {
		if at < len(memory) && !bytes.Equal(memory[at:at+blockSize], zeros[:]) {
			continue
		}
		if at > start {
			out.addData(uint32(start), memory[start:at])
		}
		start = at + blockSize
	}
	return out.encode(uint32(len(memory)/pageSize), variables)
}
