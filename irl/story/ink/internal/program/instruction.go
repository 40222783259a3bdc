package program

// none stands for an absent index.
const none = -1

type opcode uint8

const (
	OpNop       opcode = iota
	OpContainer        // only before linking
	OpEnter            // counts a visit to its container
	OpRunOut           // the end of a container that nothing follows

	OpText
	OpGlue
	OpWholeTag // before version 21
	OpConstant
	OpAddress   // pushes a divert target
	OpReference // pushes a variable, for a ref parameter
	OpGet
	OpDeclare
	OpSet
	OpReadCount
	OpOperator

	OpDivert
	OpFunction
	OpTunnel
	OpExternal
	OpChoice

	OpBeginEval
	OpEndEval
	OpOut
	OpPop
	OpDuplicate
	OpReturn
	OpTunnelReturn
	OpBeginString
	OpEndString
	OpBeginTag
	OpEndTag
	OpChoiceCount
	OpTurns
	OpTurnsSince
	OpReadCountOf
	OpRandom
	OpSeed
	OpVisit
	OpShuffle
	OpThread
	OpDone
	OpEnd
	OpListItem
	OpListRange
	OpListRandom
)

var commands = map[string]opcode{
	"nop": OpNop, "<>": OpGlue, "ev": OpBeginEval, "/ev": OpEndEval, "out": OpOut, "pop": OpPop, "du": OpDuplicate,
	"~ret": OpReturn, "->->": OpTunnelReturn, "str": OpBeginString, "/str": OpEndString, "#": OpBeginTag, "/#": OpEndTag,
	"choiceCnt": OpChoiceCount, "turn": OpTurns, "turns": OpTurnsSince, "readc": OpReadCountOf, "rnd": OpRandom,
	"srnd": OpSeed, "visit": OpVisit, "seq": OpShuffle, "thread": OpThread, "done": OpDone, "end": OpEnd,
	"listInt": OpListItem, "range": OpListRange, "lrnd": OpListRandom,
}

// Flags of an instruction.
const (
	Conditional = 1 << iota // a divert that pops a condition
	Indirect                // a divert to the target that a variable holds
	Global                  // the variable is not a temporary
	External                // a call of an external function, which may have been linked to its fallback
	TextOnly                // a call that only computes some text
)

// Flags of a choice point, as the format has them.
const (
	HasCondition = 1 << iota
	HasStartText
	HasChoiceOnlyText
	IsFallback
	IsOnceOnly
)

// Flags of a container, as the format has them.
const (
	CountsVisits = 1 << iota
	CountsTurns
	CountsAtStartOnly
)

// Instruction is one step of a program, or one element of a container's content.
type Instruction struct {
	Op    opcode
	Flags uint8
	// Arg indexes a constant, target, variable, operator or choice point, as op
	// requires. For an external function it is the number of arguments.
	Arg  int32
	Text string     // text, a path or a name
	In   *Container // where it stands; for opContainer, the container itself
}

// Container is a list of instructions and of other containers.
type Container struct {
	name      string
	Flags     uint8
	Parent    *Container
	Index     int // in the parent's content, or none
	content   []Instruction
	named     map[string]*Container
	namedOnly []*Container // those that can be reached by name only

	First, last      int32   // the numbers of it and of its last descendant, in preorder
	Enter, body, End int32   // addresses: of its opEnter, of its content, and after that
	addresses        []int32 // of each element of content

	outermost             *Container // the knot or function that it is in, or the root
	Passage               int32      // or none, in a function
	Visits, Age, Shuffled int32      // counters, or none
	// Decorative marks a sequence that only varies the wording.
	Decorative bool
}

// Holds reports whether other is c or one of its descendants.
func (c *Container) Holds(other *Container) bool {
	return c.First <= other.First && other.First <= c.last
}

// walk visits c and its descendants in preorder.
func (c *Container) walk(visit func(*Container)) {
	visit(c)
	for _, element := range c.content {
		if element.Op == OpContainer {
			element.In.walk(visit)
		}
	}
	for _, child := range c.namedOnly {
		child.walk(visit)
	}
}

// Target is where a path leads.
type Target struct {
	Address int32      // or none, if the path leads nowhere
	In      *Container // the innermost container that jumping there enters
	AtStart bool       // it is entered at its first element
	Named   *Container // what the path names, if that is a container
	Path    string
}

// ChoicePoint is a choice as the author wrote it.
type ChoicePoint struct {
	Flags  uint8
	Target int32
	Text   string // with … for each part that varies
	Option int32  // in Story.Choices, or none for a fallback
	Label  int32  // its feature, or none
}

// IsDivert reports whether the instruction is a divert, or the call of a function or a tunnel.
func (in *Instruction) IsDivert() bool {
	return in.Op == OpDivert || in.Op == OpFunction || in.Op == OpTunnel
}
