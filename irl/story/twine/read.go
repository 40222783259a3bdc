package twine

import (
	"bytes"
	"encoding/json"
	"errors"
	"regexp"
	"strings"

	"golang.org/x/net/html"

	"github.com/questlog/questlog/irl/story"
)

// source is a story as either kind of file gives it.
type source struct {
	title, start, format string
	script               string // of published HTML
	passages             []sourcePassage
}

type sourcePassage struct {
	name, text string
	tags       []string
	line       int // of its header, or 0 in HTML
}

var tweeHeader = regexp.MustCompile(`(?m)^::[ \t]*[^\s:]`)

func isHTML(text []byte) bool { return bytes.HasPrefix(bytes.TrimSpace(text), []byte("<")) }

// Is reports whether text is Twee or HTML.
func Is(text []byte) bool { return isHTML(text) || tweeHeader.Match(text) }

var (
	headerParts = regexp.MustCompile(`^::((?:\\.|[^\\\[{])*)(?:\[((?:\\.|[^\\\]])*)\])?\s*(\{.*)?$`)
	escape      = regexp.MustCompile(`\\(.)`)
)

// readTwee follows the Twee 3 specification of the Interactive Fiction Technology Foundation.
func readTwee(text []byte) (*source, error) {
	s := &source{start: "Start"}
	var bodies [][]string
	for i, line := range strings.Split(strings.ReplaceAll(string(text), "\r\n", "\n"), "\n") {
		if !strings.HasPrefix(line, "::") {
			if len(bodies) > 0 {
				bodies[len(bodies)-1] = append(bodies[len(bodies)-1], line)
			}
			continue
		}
		parts := headerParts.FindStringSubmatch(strings.TrimSpace(line))
		if parts == nil || strings.TrimSpace(parts[1]) == "" {
			return nil, story.ProblemAt(i+1, `a passage begins with ":: Name [tags]": put a backslash before any bracket in the name`)
		}
		name, tags := escape.ReplaceAllString(parts[1], "$1"), escape.ReplaceAllString(parts[2], "$1")
		s.passages, bodies = append(s.passages, sourcePassage{name: strings.TrimSpace(name), tags: strings.Fields(tags), line: i + 1}), append(bodies, nil)
	}
	for i := range s.passages {
		p := &s.passages[i]
		switch p.text = strings.Join(bodies[i], "\n"); p.name {
		case "StoryTitle":
			s.title = strings.TrimSpace(p.text)
		case "StoryData":
			data := struct{ Start, Format string }{Start: s.start}
			if err := json.Unmarshal([]byte(p.text), &data); err != nil {
				return nil, story.ProblemAt(p.line, `StoryData must be JSON, such as {"start": "Start"}: %v`, err)
			}
			s.start, s.format = strings.TrimSpace(data.Start), data.Format
		}
	}
	return s, nil
}

// readHTML reads what Twine 2 publishes or archives.
func readHTML(text []byte) (*source, error) {
	var s *source
	var startID string
	inPassage, inScript := false, false
	for tokens := html.NewTokenizer(bytes.NewReader(text)); tokens.Next() != html.ErrorToken; {
		token := tokens.Token()
		attribute := func(key string) string {
			for _, a := range token.Attr {
				if a.Key == key {
					return strings.TrimSpace(a.Val)
				}
			}
			return ""
		}
		opens := token.Type == html.StartTagToken
		wasInScript := inScript
		switch inScript = opens && attribute("type") == "text/twine-javascript"; {
		case token.Type == html.TextToken && wasInScript && s != nil:
			s.script += token.Data
		case token.Type == html.TextToken && inPassage:
			s.passages[len(s.passages)-1].text = token.Data
			inPassage = false
		case opens && token.Data == "tw-storydata" && s != nil:
			return nil, errors.New("the file is an archive of several stories: in Twine, open one and choose Build, Publish to File")
		case opens && token.Data == "tw-storydata":
			s, startID = &source{title: attribute("name"), format: attribute("format"), start: "Start"}, attribute("startnode")
		case opens && token.Data == "tw-passagedata" && s != nil:
			s.passages, inPassage = append(s.passages, sourcePassage{name: attribute("name"), tags: strings.Fields(attribute("tags"))}), true
			if attribute("pid") == startID {
				s.start = attribute("name")
			}
		default:
			inPassage = false
		}
	}
	if s == nil {
		return nil, errors.New("the page holds no Twine 2 story: in Twine choose Build, Publish to File, or turn a Twine 1 story into Twee with tweego -d")
	}
	return s, nil
}
