package meter

import "github.com/rita-host/rita-host/internal/wasmbin"

const nameSection = "name"

// Subsections of the name section.
const (
	namesModule = iota
	namesFunctions
	namesLocals
)

// names is what stack traces use of the name section.
type names struct {
	found     bool
	module    string
	functions []functionName
}

type functionName struct {
	index uint32
	name  string
}

// readCustom keeps names and drops the rest: DWARF and other sections about
// the code hold offsets and indexes that the rewrite makes stale.
func (m *module) readCustom(r *wasmbin.Reader) {
	if r.Name() != nameSection {
		r.SkipRest()
		return
	}
	if m.names.found {
		r.Malformed("two name sections")
	}
	m.names.found = true
	for r.More() {
		id := r.Byte()
		r.Sized(func(r *wasmbin.Reader) { m.names.readSubsection(id, r) })
	}
}

func (n *names) readSubsection(id byte, r *wasmbin.Reader) {
	switch id {
	case namesModule:
		n.module = r.Name()
	case namesFunctions:
		n.functions = make([]functionName, r.Count(maxImports+maxFunctions, "function names"))
		for i := range n.functions {
			n.functions[i] = functionName{index: r.U32(), name: r.Name()}
		}
	case namesLocals:
		for range r.Count(maxImports+maxFunctions, "lists of local names") {
			r.U32()
			for range r.Count(maxLocals, "local names") {
				r.U32()
				r.Name()
			}
		}
	default:
		r.SkipRest()
	}
}

// encodeNames returns the content of the new name section.
func (m *module) encodeNames() wasmbin.Buffer {
	out := wasmbin.Buffer{}.Name(nameSection)
	if m.names.module != "" {
		out = out.Raw(namesModule).Sized(wasmbin.Buffer{}.Name(m.names.module))
	}
	var functions wasmbin.Vector
	for _, f := range m.names.functions {
		if f.index < m.FunctionCount() {
			functions.Add(wasmbin.Buffer{}.U32(m.shifted(f.index)).Name(f.name))
		}
	}
	for i, h := range m.added.helpers {
		functions.Add(wasmbin.Buffer{}.U32(m.helperIndex(i)).Name(TickModule + "." + h.name))
	}
	return out.Section(namesFunctions, functions)
}
