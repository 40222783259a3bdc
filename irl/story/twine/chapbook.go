package twine

import (
	"cmp"
	"regexp"
	"strings"
)

var (
	chapbookToken    = regexp.MustCompile(`(?m)` + linkForm + `|^\[([^\[\]\n]+)\][ \t]*$|\{\s*(link to|embed passage(?: named)?|reveal link|back link|restart link)\b((?:` + quoted + `|[^{}\n])*)\}`)
	chapbookProperty = regexp.MustCompile(`(\w*)\s*:\s*(` + quoted + `|[^,]+)`)
	chapbookHidden   = regexp.MustCompile(`(?i)^\s*(?:note|n\.?b\.?|note to myself|todo|fixme|javascript|css)\s*$`)
	chapbookGuard    = regexp.MustCompile(`(?i)(?:^|;)\s*(?:if|unless|else|ifnever)\b`)
)

// scanChapbook finds links, and the inserts that link or embed. A modifier lasts until the next.
func scanChapbook(text string) []mention {
	s := &scanner{line: 1, text: text}
	hidden := false
	for _, match := range chapbookToken.FindAllStringSubmatchIndex(text, -1) {
		group := func(n int) string { return text[max(0, match[2*n]):max(0, match[2*n+1])] }
		s.advance(match[1] - s.at)
		properties := map[string]string{}
		for _, property := range chapbookProperty.FindAllStringSubmatch(group(4), -1) {
			properties[property[1]] = strings.TrimSpace(property[2])
		}
		switch insert := group(3); {
		case group(2) != "":
			if hidden, s.open = chapbookHidden.MatchString(group(2)), nil; chapbookGuard.MatchString(group(2)) {
				s.enter(body{guarded: true})
			}
		case hidden:
		case group(1) != "":
			s.add(parseLink(group(1)))
		case insert == "link to":
			s.addNamed(linkTo, cmp.Or(properties["label"], properties[""]), properties[""])
		case insert == "reveal link":
			s.addNamed(include, "", properties["passage"])
		case insert == "back link":
			s.add(mention{text: unquote(cmp.Or(properties["label"], "Back")), target: goBack, isExpression: true})
		case insert == "restart link": // which begins another playthrough
		default:
			s.addNamed(include, "", properties[""])
		}
	}
	return s.mentions
}
