#nullable enable
using System;
using System.Collections.Generic;
using System.Globalization;
using System.Linq;
using System.Text;
using System.Text.RegularExpressions;
using Ink.Runtime;
using Newtonsoft.Json;
using Newtonsoft.Json.Linq;

namespace Questlog
{
    /// <summary>
    /// Logs an ink story as story_action events: its choices, the game's jumps, and undo. Make it before the story's first Continue,
    /// and save and load the story through it, so that a saved game goes on with the same playthrough.
    /// </summary>
    public sealed class InkLog : IDisposable
    {
        private const int LongestText = 256; // bytes

        private readonly Player player;
        private readonly Story story;
        private readonly string id;
        private readonly string version;
        private readonly Dictionary<string, JToken> logged = new Dictionary<string, JToken>();

        // Where the log stood at each of the story's turns that led here. It tells where a state that the game loads by itself belongs.
        private readonly Dictionary<int, Point> byTurn = new Dictionary<int, Point>();
        private Point point = Point.New();
        private int turn;
        private int seed;

        // The point is from an earlier run of the game, whose later steps are not known here.
        private bool resumed;

        /// <summary>Starts logging. The id is the story's in Questlog. By default the version is a hash of the story's rules.</summary>
        public InkLog(Player player, Story story, string id, string? version = null)
        {
            (this.player, this.story, this.id) = (player, story, id);
            this.version = version ?? Fingerprint(story.ToJson());
            (turn, seed) = (story.state.currentTurnIndex, story.state.storySeed);
            story.onMakeChoice += OnChoice;
            story.onChoosePathString += OnJump;
        }

        /// <summary>Returns the story's state as story.state.ToJson does, with the log's place in it. ink can load it by itself too.</summary>
        public string Save()
        {
            CatchUp();
            string json = story.state.ToJson();
            var place = new JObject { ["trace"] = point.Trace, ["step"] = point.Step };
            if (point.Branch != null)
            {
                place["branch"] = point.Branch; // ink's reader takes no null
            }
            return new StringBuilder(json, 0, json.Length - 1, json.Length + 100).Append(",\"questlog\":").Append(place.ToString(Formatting.None)).Append('}').ToString();
        }

        /// <summary>Loads what Save returned, as an undo or a saved game. Any other state begins a new playthrough.</summary>
        public void Load(string json)
        {
            story.state.LoadJson(json);
            JToken? place = JObject.Parse(json)["questlog"];
            GoTo(place == null ? Point.New() : new Point((string?)place["trace"] ?? "", (int?)place["step"] ?? 0, (string?)place["branch"]));
        }

        /// <summary>Stops logging.</summary>
        public void Dispose()
        {
            story.onMakeChoice -= OnChoice;
            story.onChoosePathString -= OnJump;
        }

        private void OnChoice(Choice choice)
        {
            var offered = story.currentChoices.Select(each => Cut(each.text)).ToList();
            LogStep("choose", new JArray(offered[choice.index]), new JObject { ["index"] = choice.index, ["offered"] = new JArray(offered) });
        }

        private void OnJump(string path, object[]? arguments)
        {
            IEnumerable<string> given = (arguments ?? Array.Empty<object>()).Select(each => Cut(ToJson(each)?.ToString(Formatting.None) ?? "null"));
            LogStep("jump", new JArray(path, given), new JObject());
        }

        private void LogStep(string verb, JArray args, JObject fields)
        {
            CatchUp();
            var changed = new JObject();
            foreach (string name in story.variablesState)
            {
                JToken? value = ToJson(story.variablesState[name]);
                if (value != null && !(logged.TryGetValue(name, out JToken? before) && JToken.DeepEquals(before, value)))
                {
                    changed[name] = logged[name] = value;
                }
            }
            fields["variables"] = changed;
            if (!story.currentFlowIsDefaultFlow)
            {
                fields["flow"] = story.currentFlowName;
            }
            byTurn[turn++] = point;
            Log(verb, args, fields);
        }

        // CatchUp notices that the game has reset the story or loaded a state by itself, from the story's count of turns.
        private void CatchUp()
        {
            int now = story.state.currentTurnIndex;
            if (now != turn)
            {
                bool wasReset = now == -1 && story.state.storySeed != seed;
                GoTo(now < turn && !wasReset && byTurn.TryGetValue(now, out Point? earlier) ? earlier : Point.New());
            }
        }

        private void GoTo(Point to)
        {
            if (to.Trace != point.Trace || resumed)
            {
                bool isUnplayed = to.Step == 0 && to.Branch == null;
                (point, resumed, seed) = (isUnplayed ? Point.New() : to, !isUnplayed, story.state.storySeed);
                byTurn.Clear();
            }
            else if (to.Step != point.Step || to.Branch != point.Branch)
            {
                Undo(to);
            }
            turn = story.state.currentTurnIndex;
            logged.Clear();
        }

        private void Undo(Point to)
        {
            string step = to.Step.ToString(CultureInfo.InvariantCulture);
            Log("undo", to.Branch == point.Branch ? new JArray(step) : new JArray(step, to.Branch ?? "-"), new JObject());
        }

        private void Log(string verb, JArray args, JObject fields)
        {
            if (resumed)
            {
                Point from = point;
                (point, resumed) = (new Point(from.Trace, 0, Guid.NewGuid().ToString("N").Remove(8)), false);
                Undo(from);
            }
            fields.Merge(new JObject { ["story"] = id, ["version"] = version, ["trace"] = point.Trace, ["step"] = point.Step, ["verb"] = verb, ["args"] = args });
            if (point.Branch != null)
            {
                fields["branch"] = point.Branch;
            }
            player.Track("story_action", fields);
            point = new Point(point.Trace, point.Step + 1, point.Branch);
        }

        private static JToken? ToJson(object? value) => value switch
        {
            InkList list => new JArray(list.Keys.Select(item => item.fullName).OrderBy(name => name, StringComparer.Ordinal)),
            float number when float.IsNaN(number) || float.IsInfinity(number) => null,
            bool or int or float or string => JToken.FromObject(value),
            _ => null,
        };

        private static string Cut(string text)
        {
            var bytes = new byte[LongestText];
            Encoding.UTF8.GetEncoder().Convert(text.ToCharArray(), 0, text.Length, bytes, 0, bytes.Length, true, out int used, out _, out _);
            return used == 0 ? "…" : used == text.Length ? text : text.Remove(used);
        }

        // FNV-1a of the story's rules and not its text, as Questlog computes it for the story's file.
        private static string Fingerprint(string json)
        {
            int start = json.IndexOf("\"root\":", StringComparison.Ordinal) + 7, end = json.LastIndexOf("\"listDefs\":", StringComparison.Ordinal);
            var tokens = new Regex(@"""([^""\\]*(?:\\.[^""\\]*)*)""|([0-9]+)[-+.eE0-9]*|[\[\],]");
            var around = new Stack<string>();
            (uint sum, string last) = (0x811c9dc5, "");
            for (Match token = tokens.Match(json, start, (end < 0 ? json.Length : end) - start); token.Success; token = token.NextMatch())
            {
                if (token.Value == "[")
                {
                    around.Push(last);
                }
                else if (token.Value == "]")
                {
                    around.Pop();
                }
                string rules = Hashed(last, token.Groups[1].Value, around) + token.Groups[2].Value;
                (sum, last) = (rules.Aggregate(sum, (hash, c) => unchecked((hash ^ c) * 0x01000193)), token.Groups[1].Value);
            }
            return "ink-" + sum.ToString("x8", CultureInfo.InvariantCulture);
        }

        // What counts of a string that follows a key. Runtimes spell a path to a container around it in several ways.
        private static string Hashed(string key, string text, Stack<string> around)
        {
            if (key == "CNT?" || text.StartsWith("^", StringComparison.Ordinal) || text.Any(c => c == '\\' || c > 127))
            {
                return "";
            }
            if (!(key is "->" or "->t->" or "f()" or "*" or "^->"))
            {
                return text;
            }
            IEnumerable<string> names = text.TrimStart('.', '^').Split('.').TakeWhile(step => !step.All(char.IsDigit));
            string name = (text.StartsWith(".", StringComparison.Ordinal) ? names.FirstOrDefault() : names.LastOrDefault()) ?? "";
            return around.Contains(name) ? "" : name;
        }

        // A point in a playthrough's log: just before a step. Steps are numbered from 0 again in each branch.
        private sealed class Point
        {
            public Point(string trace, int step, string? branch) => (Trace, Step, Branch) = (trace, step, branch);

            public string Trace { get; }
            public int Step { get; }
            public string? Branch { get; }

            public static Point New() => new Point(Guid.NewGuid().ToString("N"), 0, null);
        }
    }
}
