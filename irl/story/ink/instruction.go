package ink

// none stands for an absent index.
const none = -1

type opcode uint8

const (
	opNop       opcode = iota
	opContainer        // only before linking
	opEnter            // counts a visit to its container
	opRunOut           // the end of a container that nothing follows

	opText
	opGlue
	opWholeTag // before version 21
	opConstant
	opAddress   // pushes a divert target
	opReference // pushes a variable, for a ref parameter
	opGet
	opDeclare
	opSet
	opReadCount
	opOperator

	opDivert
	opFunction
	opTunnel
	opExternal
	opChoice

	opBeginEval
	opEndEval
	opOut
	opPop
	opDuplicate
	opReturn
	opTunnelReturn
	opBeginString
	opEndString
	opBeginTag
	opEndTag
	opChoiceCount
	opTurns
	opTurnsSince
	opReadCountOf
	opRandom
	opSeed
	opVisit
	opShuffle
	opThread
	opDone
	opEnd
	opListItem
	opListRange
	opListRandom
)

var commands = map[string]opcode{
	"nop": opNop, "<>": opGlue, "ev": opBeginEval, "/ev": opEndEval, "out": opOut, "pop": opPop, "du": opDuplicate,
	"~ret": opReturn, "->->": opTunnelReturn, "str": opBeginString, "/str": opEndString, "#": opBeginTag, "/#": opEndTag,
	"choiceCnt": opChoiceCount, "turn": opTurns, "turns": opTurnsSince, "readc": opReadCountOf, "rnd": opRandom,
	"srnd": opSeed, "visit": opVisit, "seq": opShuffle, "thread": opThread, "done": opDone, "end": opEnd,
	"listInt": opListItem, "range": opListRange, "lrnd": opListRandom,
}

// Flags of an instruction.
const (
	conditional = 1 << iota // a divert that pops a condition
	indirect                // a divert to the target that a variable holds
	global                  // the variable is not a temporary
	external                // a call of an external function, which may have been linked to its fallback
	wording                 // a call that only computes some text
)

// Flags of a choice point, as the format has them.
const (
	hasCondition = 1 << iota
	hasStartText
	hasChoiceOnlyText
	isFallback
	isOnceOnly
)

// Flags of a container, as the format has them.
const (
	countsVisits = 1 << iota
	countsTurns
	countsAtStartOnly
)

type instruction struct {
	op    opcode
	flags uint8
	// arg indexes a constant, target, variable, operator or choice point, as op
	// requires. For an external function it is the number of arguments.
	arg  int32
	text string     // text, a path or a name
	in   *container // where it stands; for opContainer, the container itself
}

// container is a list of instructions and of other containers.
type container struct {
	name    string
	flags   uint8
	parent  *container
	index   int // in the parent's content, or none
	content []instruction
	named   map[string]*container
	apart   []*container // those that can be reached by name only

	first, last      int32   // the numbers of it and of its last descendant, in preorder
	enter, body, end int32   // addresses: of its opEnter, of its content, and after that
	addresses        []int32 // of each element of content

	top                   *container // the knot or function that it is in, or the root
	passage               int32      // or none, in a function
	visits, age, shuffled int32      // counters, or none
	// decorative marks a sequence that only varies the wording.
	decorative bool
}

func (c *container) holds(other *container) bool {
	return c.first <= other.first && other.first <= c.last
}

// walk visits c and its descendants in preorder.
func (c *container) walk(visit func(*container)) {
	visit(c)
	for _, element := range c.content {
		if element.op == opContainer {
			element.in.walk(visit)
		}
	}
	for _, child := range c.apart {
		child.walk(visit)
	}
}

// target is where a path leads.
type target struct {
	address int32      // or none, if the path leads nowhere
	in      *container // the innermost container that jumping there enters
	atStart bool       // it is entered at its first element
	named   *container // what the path names, if that is a container
	path    string
}

// choicePoint is a choice as the author wrote it.
type choicePoint struct {
	flags  uint8
	target int32
	text   string // with … for each part that varies
	option int32  // in Story.Choices, or none for a fallback
	label  int32  // its feature, or none
}
