package ink

import (
	"github.com/questlog/questlog/irl/story/ink/internal/program"
	"github.com/questlog/questlog/irl/story/ink/internal/value"
)

type temporary struct {
	name  int32
	value value.Value
}

// slot finds a temporary of the frame at the given depth, or returns nil.
func (t *thread) slot(depth, name int32) *value.Value {
	if int(depth) >= len(t.frames) {
		return nil
	}
	own := t.temporariesOf(int(depth))
	for i := range own {
		if own[i].name == name {
			return &own[i].value
		}
	}
	return nil
}

func (t *thread) temporariesOf(depth int) []temporary {
	if depth+1 < len(t.frames) {
		return t.locals[t.frames[depth].locals:t.frames[depth+1].locals]
	}
	return t.locals[t.frames[depth].locals:]
}

// reference points at the variable that an instruction names.
func (m *machine) reference(in *program.Instruction) value.Value {
	ref := value.Value{Kind: value.ReferenceKind, Frame: none, Number: float64(in.Arg)}
	if in.Flags&program.Global != 0 {
		return ref
	}
	ref.Frame = int32(len(m.frames) - 1)
	m.work += len(m.temporariesOf(int(ref.Frame))) / 8
	if held := m.slot(ref.Frame, in.Arg); held != nil && held.Kind == value.ReferenceKind {
		return *held
	}
	return ref
}

// variable finds where an instruction's variable is held, through a ref
// parameter if it is one. It returns nil for a temporary that is not declared yet.
func (m *machine) variable(in *program.Instruction) *value.Value {
	ref := m.reference(in)
	if ref.Frame == none {
		return &m.variables[int(ref.Number)]
	}
	return m.slot(ref.Frame, int32(ref.Number))
}

// get reads a variable. One that is not declared yet is 0.
func (m *machine) get(in *program.Instruction) value.Value {
	own := m.locals[m.top().locals:]
	for i := 0; i < min(len(own), 8) && in.Flags&program.Global == 0; i++ {
		if own[i].name == in.Arg && own[i].value.Kind != value.ReferenceKind {
			return own[i].value
		}
	}
	if held := m.variable(in); held != nil {
		return *held
	}
	return value.Int(0)
}

func (m *machine) set(in *program.Instruction, v value.Value) {
	if held := m.variable(in); held != nil {
		m.assign(held, v)
		return
	}
	m.fail("the temporary variable %s is set before it is declared", in.Text)
}

func (m *machine) declare(in *program.Instruction, v value.Value) {
	if in.Flags&program.Global != 0 {
		m.assign(&m.variables[in.Arg], v)
		return
	}
	depth := len(m.frames) - 1
	m.work += len(m.temporariesOf(depth)) / 8
	if held := m.slot(int32(depth), in.Arg); held != nil {
		m.assign(held, v)
		return
	}
	m.locals = append(m.locals, temporary{in.Arg, v})
}

// assign keeps an emptied list in the definitions that it belonged to.
func (m *machine) assign(held *value.Value, v value.Value) {
	if v.Kind == value.ListKind && held.Kind == value.ListKind && len(v.List.Items) == 0 {
		v.List = m.Lists.Derived(held.List, nil)
	}
	*held = v
}
