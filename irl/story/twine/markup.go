package twine

import (
	"cmp"
	"regexp"
	"slices"
	"strings"
)

type mentionKind int

const (
	linkTo mentionKind = iota
	redirectTo
	include
	// call is a SugarCube macro that is not built in: its target is its name, and its text its arguments.
	call
)

// mention is a place where a passage's text names another passage.
type mention struct {
	kind mentionKind
	text string // of a link
	// target is a passage's name, or with isExpression the code that computes one.
	target       string
	isExpression bool
	// conditional says that it stands in a hook or a macro's body, and guarded that one of those has a condition.
	conditional, guarded bool
	undoes               bool // it goes back a turn, and not on to the passage before
	line                 int  // within the passage, from 1
}

const (
	quoted    = `"(?:\\.|[^"\\\n])*"|'(?:\\.|[^'\\\n])*'`
	setter    = `(?:\[(?:[^\[\]\n]|\[[^\[\]\n]*\])*\])?`
	linkForm  = `\[\[([^\[\]\n]+)\]` + setter + `\]`
	imageForm = `\[[<>]?img\[[^\[\]\n]*\]\[([^\[\]\n]+)\]` + setter + `\]`
)

var (
	comments = `<!--.*?(?:-->|\z)|<script\b.*?(?:</script>|\z)|<style\b.*?(?:</style>|\z)`
	// hiddenIn matches what a story format does not read as markup.
	hiddenInHarlowe = regexp.MustCompile(`(?is)` + comments + "|`[^`\n]*`")
	hiddenInOthers  = regexp.MustCompile(`(?is)<<script\b.*?(?:<</script>>|\z)|` + comments +
		`|/\*.*?(?:\*/|\z)|/%.*?(?:%/|\z)|""".*?(?:"""|\z)|<nowiki>.*?(?:</nowiki>|\z)|\{\{\{.*?(?:\}\}\}|\z)`)

	token          = regexp.MustCompile(linkForm + `|` + imageForm + `|data-passage=(` + quoted + `)|<<(/?[\w-]+)|\(([\w-]+):|[\[\]]`)
	linkPattern    = regexp.MustCompile(linkForm)
	quotedText     = regexp.MustCompile(quoted)
	endsInVariable = regexp.MustCompile(`[$_]\w+$`)
	wholeQuoted    = regexp.MustCompile(`^(?:` + quoted + `)$`)
	sugarCubeArg   = regexp.MustCompile(quoted + "|`[^`]*`|\\[\\[.*?\\]\\]|\\S+")
	looksLikeURL   = regexp.MustCompile(`^(?:\w+://|mailto:|www\.)`)
	looksLikeCode  = regexp.MustCompile("^_\\w|\\$\\w|\\w\\(|\\([\\w-]+:|`|<<|^setup\\.|[\"']\\s*\\+|\\+\\s*[\"']")
)

// longestMacro bounds the search for the end of a macro's arguments.
const longestMacro = 2000

// Targets that are not the names of passages.
const (
	goBack      = "previous()" // the passage that the player came from
	isStorylet  = "(storylet:)"
	anyStorylet = "(open-storylets:)"
)

// scanner finds the mentions in one passage. It runs none of the story's code.
type scanner struct {
	text     string
	at, line int
	mentions []mention
	open     []body // those that the scanner is in
	next     body   // what the next hook belongs to
}

// body is a hook, or the inside of a macro.
type body struct {
	clicked string // the text of the innermost link that must be clicked to get there, or ""
	guarded bool
}

func scan(text, format string) []mention {
	if strings.EqualFold(format, "Chapbook") {
		return scanChapbook(text)
	}
	hidden := hiddenInOthers
	if strings.EqualFold(format, "Harlowe") {
		hidden = hiddenInHarlowe
	}
	s := &scanner{line: 1, text: hidden.ReplaceAllStringFunc(text, func(part string) string { return strings.Repeat("\n", strings.Count(part, "\n")) })}
	for {
		match := token.FindStringSubmatchIndex(s.text[s.at:])
		if match == nil {
			return s.mentions
		}
		rest := s.text[s.at:]
		group := func(n int) string { return rest[max(0, match[2*n]):max(0, match[2*n+1])] }
		s.advance(match[1])
		switch {
		case group(1) != "" && s.next.guarded: // (if:) may stand right before a link
			s.enter(s.next)
			s.add(parseLink(group(1)))
			s.leave()
		case group(1) != "":
			s.add(parseLink(group(1)))
		case group(2) != "":
			s.add(mention{text: group(2), target: group(2)})
		case group(3) != "":
			s.add(mention{text: s.elementText(), target: unquote(group(3))})
		case group(4) != "":
			s.sugarCube(group(4))
		case group(5) != "":
			s.harlowe(strings.ToLower(strings.NewReplacer("-", "", "_", "").Replace(group(5))))
		case group(0) == "[":
			// A hook right after a variable is shown only if that is true.
			s.enter(body{s.next.clicked, s.next.guarded || endsInVariable.MatchString(rest[max(0, match[0]-60):match[0]])})
		default:
			s.leave()
		}
	}
}

func (s *scanner) advance(n int) {
	s.line += strings.Count(s.text[s.at:s.at+n], "\n")
	s.at += n
}

func (s *scanner) ahead() string { return s.text[s.at:min(len(s.text), s.at+longestMacro)] }

func (s *scanner) innermost() body {
	if len(s.open) == 0 {
		return body{}
	}
	return s.open[len(s.open)-1]
}

func (s *scanner) enter(b body) {
	outer := s.innermost()
	s.open, s.next = append(s.open, body{cmp.Or(b.clicked, outer.clicked), b.guarded || outer.guarded}), body{}
}

func (s *scanner) leave() { s.open = s.open[:max(0, len(s.open)-1)] }

func (s *scanner) add(m mention) {
	in := s.innermost()
	if m.kind == redirectTo && in.clicked != "" {
		m.kind, m.text = linkTo, in.clicked
	}
	m.guarded = m.guarded || in.guarded
	m.text, m.target, m.conditional, m.line = strings.TrimSpace(m.text), strings.TrimSpace(m.target), len(s.open) > 0, s.line
	if m.target != "" && !looksLikeURL.MatchString(m.target) {
		s.mentions = append(s.mentions, m)
	}
}

// parseLink reads what is between [[ and ]].
func parseLink(inner string) mention {
	if i := strings.LastIndex(inner, "->"); i >= 0 {
		return mention{text: inner[:i], target: inner[i+2:]}
	}
	if target, text, ok := strings.Cut(inner, "<-"); ok {
		return mention{text: text, target: target}
	}
	if text, target, ok := strings.Cut(inner, "|"); ok {
		return mention{text: text, target: target}
	}
	return mention{text: inner, target: inner}
}

// elementText is the text of the HTML element whose attributes the scanner is in.
func (s *scanner) elementText() string {
	_, after, _ := strings.Cut(s.ahead(), ">")
	text, _, _ := strings.Cut(after, "<")
	return text
}

func unquote(argument string) string {
	if !wholeQuoted.MatchString(argument) {
		return argument
	}
	return escape.ReplaceAllString(argument[1:len(argument)-1], "$1")
}

// addNamed adds a mention whose target is a macro's argument.
func (s *scanner) addNamed(kind mentionKind, text, argument string) {
	s.add(mention{kind: kind, text: unquote(text), target: unquote(argument), isExpression: !wholeQuoted.MatchString(argument)})
}

// sugarCube reads a macro whose name has been read.
func (s *scanner) sugarCube(name string) {
	inner, _, closed := strings.Cut(s.ahead(), ">>")
	if !closed {
		return
	}
	s.advance(len(inner) + 2)
	switch name {
	case "if", "switch", "for":
		s.enter(body{guarded: true})
	case "/if", "/switch", "/for", "/link", "/button", "/click", "/linkappend", "/linkprepend", "/linkreplace":
		s.leave()
	case "link", "button", "click", "linkappend", "linkprepend", "linkreplace":
		s.sugarCubeLink(name, sugarCubeArg.FindAllString(inner, 2))
	case "goto":
		s.sugarCubeTarget(redirectTo, inner)
	case "include", "display":
		s.sugarCubeTarget(include, sugarCubeArg.FindString(inner))
	case "back", "return":
		text := strings.ToUpper(name[:1]) + name[1:]
		if argument := sugarCubeArg.FindString(inner); argument != "" {
			text = unquote(argument)
		}
		s.add(mention{text: text, target: goBack, isExpression: true, undoes: name == "back"})
	case "choice", "actions", "print", "=":
		for _, link := range linkPattern.FindAllStringSubmatch(inner, -1) {
			s.add(parseLink(link[1]))
		}
	default:
		if name[0] != '/' {
			s.add(mention{kind: call, target: name, text: inner})
		}
	}
}

func (s *scanner) sugarCubeLink(name string, arguments []string) {
	if len(arguments) == 0 {
		s.enter(body{})
		return
	}
	if link := linkPattern.FindStringSubmatch(arguments[0]); link != nil {
		s.add(parseLink(link[1]))
	} else if len(arguments) == 2 && slices.Contains([]string{"link", "button", "click"}, name) {
		s.add(mention{text: unquote(arguments[0]), target: unquote(arguments[1])})
	}
	s.enter(body{clicked: unquote(arguments[0])})
}

func (s *scanner) sugarCubeTarget(kind mentionKind, argument string) {
	if link := linkPattern.FindStringSubmatch(argument); link != nil {
		argument = parseLink(link[1]).target
	}
	s.add(mention{kind: kind, target: unquote(strings.TrimSpace(argument))})
}

// harlowe reads a macro whose name has been read. It leaves the arguments of most
// to be scanned as text, since they may hold links and other macros.
func (s *scanner) harlowe(name string) {
	isLink := strings.HasPrefix(name, "link") || strings.HasPrefix(name, "click")
	if !isLink && name != "goto" && name != "redirect" && name != "display" {
		switch name {
		case "if", "else", "elseif", "unless":
			s.next = body{guarded: true}
		case "for", "event":
			s.next.guarded = true
		case "storylet":
			s.add(mention{kind: call, target: isStorylet})
		case "openstorylets":
			s.add(mention{target: anyStorylet, guarded: true})
		}
		return
	}
	arguments, length := harloweArguments(s.ahead())
	s.advance(length)
	if len(arguments) == 0 {
		return
	}
	first, last := arguments[0], arguments[len(arguments)-1]
	switch name {
	case "goto", "redirect":
		s.addNamed(redirectTo, "", first)
	case "display":
		s.addNamed(include, "", first)
	case "linkgoto", "linkrevealgoto", "clickgoto":
		s.addNamed(linkTo, first, last)
	case "linkundo", "clickundo":
		s.add(mention{text: unquote(first), target: goBack, isExpression: true, undoes: true})
	case "linkstorylet":
		if !wholeQuoted.MatchString(first) {
			first = "" // the link has the storylet's name
		}
		s.add(mention{text: unquote(first), target: anyStorylet, guarded: true})
	default:
		// The text of a named hook is taken to be its name.
		s.next.clicked = strings.TrimPrefix(unquote(first), "?")
	}
}

// harloweArguments splits text at its commas, up to the parenthesis that closes a macro.
func harloweArguments(text string) (arguments []string, length int) {
	depth, start := 0, 0
	for i := 0; i < len(text); i++ {
		switch c := text[i]; {
		case c == '"' || c == '\'' && (i == 0 || strings.IndexByte(" ,(:", text[i-1]) >= 0):
			for i++; i < len(text) && text[i] != c; i++ {
				if text[i] == '\\' {
					i++
				}
			}
		case c == '(':
			depth++
		case c == ')' && depth > 0:
			depth--
		case c == ')' || c == ',' && depth == 0:
			if argument := strings.TrimSpace(text[start:i]); argument != "" {
				arguments = append(arguments, argument)
			}
			if start = i + 1; c == ')' {
				return arguments, start
			}
		}
	}
	return nil, 0
}

// readable replaces each link in a passage's text by its own text.
func readable(text string) string {
	return strings.TrimSpace(linkPattern.ReplaceAllStringFunc(text, func(link string) string {
		return strings.TrimSpace(parseLink(linkPattern.FindStringSubmatch(link)[1]).text)
	}))
}
