package meter

import (
	"fmt"
	"slices"

	"github.com/rita-host/rita-host/internal/limit"
	"github.com/rita-host/rita-host/internal/wasmbin"
)

// module is a rewrite in progress.
type module struct {
	// The original's index spaces. Additions come after them, so checking indexes against
	// them keeps the guest from using an addition.
	wasmbin.Spaces

	importedFunctions uint32
	mutableGlobals    uint32
	tableEntries      uint64
	codeEffort        float64         // nanoseconds to compile the functions read so far
	declared          map[uint32]bool // functions that ref.func may name
	names             names

	// The output: most sections are vectors; start and data count are one number.
	vectors [wasmbin.SectionTag]wasmbin.Vector
	numbers [wasmbin.SectionTag]wasmbin.Buffer
	added   additions
}

func newModule() *module {
	return &module{declared: map[uint32]bool{}, added: newAdditions()}
}

func (m *module) readSections(r *wasmbin.Reader) error {
	allowed := wasmbin.SectionOrder
	for r.More() {
		id := r.Byte()
		switch at := slices.Index(allowed, id); {
		case id == wasmbin.SectionCustom:
		case id == wasmbin.SectionTag:
			r.Unsupported(wasmbin.FeatureExceptions)
		case at < 0:
			r.Malformed(fmt.Sprintf("section %d is unknown, repeated or out of order", id))
		default:
			allowed = allowed[at+1:]
		}
		r.Sized(func(r *wasmbin.Reader) { m.readSection(id, r) })
	}
	if m.vectors[wasmbin.SectionCode].Count != m.definedFunctions() {
		r.Malformed("functions have no code")
	}
	return r.Err
}

func (m *module) readSection(id byte, r *wasmbin.Reader) {
	switch id {
	case wasmbin.SectionCustom:
		m.readCustom(r)
	case wasmbin.SectionType:
		m.copyEntries(id, r, r.Count(maxTypes, "types"), m.readType)
	case wasmbin.SectionImport:
		m.copyEntries(id, r, r.Count(maxImports, "imports"), m.readImport)
		m.importedFunctions = m.FunctionCount()
	case wasmbin.SectionFunction:
		m.copyEntries(id, r, r.Count(maxFunctions, "functions"), m.readFunction)
	case wasmbin.SectionTable:
		m.rewriteTables(r)
	case wasmbin.SectionMemory:
		m.copyEntries(id, r, r.Count(limit.ModuleSize, "memories"), m.readMemory)
	case wasmbin.SectionGlobal:
		m.rewriteEntries(id, r, r.Count(maxGlobals, "globals"), m.rewriteGlobal)
	case wasmbin.SectionExport:
		m.rewriteEntries(id, r, r.Count(maxExports, "exports"), m.rewriteExport)
	case wasmbin.SectionStart:
		m.numbers[id] = wasmbin.Buffer{}.U32(m.callee(r.Index(m.FunctionCount(), "function")))
	case wasmbin.SectionElement:
		m.rewriteElements(r)
	case wasmbin.SectionDataCount:
		m.numbers[id] = wasmbin.Buffer{}.U32(r.U32())
	case wasmbin.SectionCode:
		m.rewriteCode(r)
	case wasmbin.SectionData:
		m.rewriteEntries(id, r, r.Count(wasmbin.MaxSegments, "data segments"), m.rewriteData)
	}
}

// rewriteEntries fills section id with what rewrite makes of each of n entries.
func (m *module) rewriteEntries(id byte, r *wasmbin.Reader, n uint32, rewrite func(*wasmbin.Reader) wasmbin.Buffer) {
	for i := uint32(0); i < n && r.Err == nil; i++ {
		m.vectors[id].Add(rewrite(r))
	}
}

// copyEntries fills section id with n entries as they are, once read has checked them.
func (m *module) copyEntries(id byte, r *wasmbin.Reader, n uint32, read func(*wasmbin.Reader)) {
	m.rewriteEntries(id, r, n, func(r *wasmbin.Reader) wasmbin.Buffer {
		start := r.Pos
		read(r)
		return r.Since(start)
	})
}

func (m *module) definedFunctions() uint32 { return m.FunctionCount() - m.importedFunctions }

func (m *module) encode() []byte {
	m.appendAdditions()
	size := 0
	for _, v := range m.vectors {
		size += len(v.Entries) + 16
	}
	names := m.encodeNames()
	out := append(make(wasmbin.Buffer, 0, size+len(names)), wasmbin.Magic+wasmbin.CoreVersion...)
	for _, id := range wasmbin.SectionOrder {
		if number := m.numbers[id]; number != nil {
			out = out.Raw(id).Sized(number)
		}
		out = out.Section(id, m.vectors[id])
	}
	return out.Raw(wasmbin.SectionCustom).Sized(names)
}
