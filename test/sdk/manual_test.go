package sdk

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

// snippets returns the manual's blocks of code in some languages.
func snippets(t *testing.T, languages string) (blocks []string) {
	t.Helper()
	fence := regexp.MustCompile("(?s)```(?:" + languages + ")\n(.*?)```")
	for _, page := range []string{"guide.md", "sdks.md"} {
		for _, block := range fence.FindAllStringSubmatch(string(must(os.ReadFile("../../docs/"+page))(t)), -1) {
			blocks = append(blocks, block[1])
		}
	}
	if len(blocks) == 0 {
		t.Fatal("the manual has no " + languages)
	}
	return blocks
}

func write(t *testing.T, dir, name, text string) {
	t.Helper()
	must(0, os.MkdirAll(dir, 0o700))(t)
	must(0, os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600))(t)
}

func TestGoSnippetsCompile(t *testing.T) {
	t.Parallel()
	source := `package manual

import (
	"context"

	"github.com/questlog/questlog/api"
	"github.com/questlog/questlog/client"
)

var (
	ctx          context.Context
	player       *client.Player
	showBoard    func([]api.Quest) string
	showTutorial func(steps int)
)
`
	for _, block := range snippets(t, "go") {
		source += "\nfunc _() error {\n" + block + "return nil\n}\n"
	}
	dir := t.TempDir()
	write(t, dir, "manual.go", source)
	must(run(".", "go", "build", filepath.Join(dir, "manual.go")))(t)
}

func TestTypeScriptSnippetsCompileAndTypesAreThoseOfOpenAPI(t *testing.T) {
	node.require(t)
	t.Parallel()
	dir := filepath.Join(must(installed())(t), "manual")
	write(t, dir, "openapi.mts", typeScriptAssertions())
	write(t, dir, "game.d.ts", `type SDK = typeof import("@questlog/sdk");
declare const QuestlogSDK: SDK, logInk: SDK["logInk"], story: import("@questlog/sdk").InkStory, player: import("@questlog/sdk").Player;
declare function showBoard<Quest>(quests: Quest[]): Promise<Quest | undefined>;
declare function showTutorial(steps: number): void;
`)
	write(t, dir, "tsconfig.json", `{"compilerOptions": {"strict": true, "noEmit": true, "target": "es2022", "module": "esnext", "moduleResolution": "bundler", "types": [], "skipLibCheck": true}}`)
	for i, block := range snippets(t, "ts|js") {
		write(t, dir, fmt.Sprintf("snippet%d.mts", i), block)
	}
	must(run(dir, must(filepath.Abs("../../sdk/typescript/node_modules/.bin/tsc"))(t)))(t)
}

// They are compiled with the Unity sample, beside a game's own Player, Board and Quest.
func TestCSharpSnippetsCompile(t *testing.T) {
	dotNet.require(t)
	t.Parallel()
	using := regexp.MustCompile(`(?m)^using [\w.]+;\n`)
	var usings, methods string
	for i, block := range snippets(t, "csharp") {
		for _, line := range using.FindAllString(block, -1) {
			if !strings.Contains(usings, line) {
				usings += line
			}
		}
		methods += fmt.Sprintf("async System.Threading.Tasks.Task Snippet%d()\n{\n%sawait ShowBoard(null);\n}\n", i, using.ReplaceAllString(block, ""))
	}
	dir := t.TempDir()
	write(t, dir, "Snippets.cs", usings+`abstract class Manual
{
    protected Questlog.Player player = null;
    protected abstract System.Threading.Tasks.Task<Questlog.Quest> ShowBoard(System.Collections.Generic.IReadOnlyList<Questlog.Quest> quests);
    protected abstract void ShowTutorial(int steps);
`+methods+"}\n")
	must(run(".", "../../sdk/csharp/Tests~/build", "snippets", dir))(t)
}
