#nullable enable
using System;
using System.Linq;
using System.Threading.Tasks;
using Newtonsoft.Json.Linq;

namespace Questlog
{
    public sealed partial class Player
    {
        /// <summary>Null until the game has used a flag in this run.</summary>
        private InUse? flagsInUse;

        /// <summary>Returns a flag's value, or the default if it has none that is a boolean.</summary>
        public Task<bool> FlagAsync(string name, bool fallback) => FlagAsync(name, fallback, ValueKind.Boolean);

        /// <summary>Returns a flag's value, or the default if it has none that is a whole number.</summary>
        public Task<int> FlagAsync(string name, int fallback) => FlagAsync(name, fallback, ValueKind.WholeNumber);

        /// <summary>Returns a flag's value, or the default if it has none that is a number.</summary>
        public Task<double> FlagAsync(string name, double fallback) => FlagAsync(name, fallback, ValueKind.Number);

        /// <summary>Returns a flag's value, or the default if it has none that is text.</summary>
        public Task<string> FlagAsync(string name, string fallback) => FlagAsync(name, fallback, ValueKind.Text);

        private async Task<T> FlagAsync<T>(string name, T fallback, ValueKind<T> kind)
        {
            JToken? value = await FlagAsync(name);
            if (value != null && kind.Fits(value))
            {
                return kind.Read(value);
            }
            if (value != null)
            {
                outbox.Report($"the flag {name} is not a {kind.Name}");
            }
            return fallback;
        }

        /// <summary>
        /// Returns a flag's value, which may be a list or an object, or null if there is none. It enrols nobody.
        /// All flags are asked for at once, and again as <see cref="AssignmentAsync"/> says.
        /// </summary>
        public Task<JToken?> FlagAsync(string name)
        {
            InUse? use = null;
            outbox.Guarded(() =>
            {
                long now = session.Touch();
                if (!outbox.Consent || name == null)
                {
                    return;
                }
                use = flagsInUse ??= new InUse();
                if (use.Question != Question() || (use.IsStale(now) && flags == null))
                {
                    use.Question = Question();
                    use.Asked = AskForFlagsAsync(use, now);
                }
            });
            return use == null ? Task.FromResult<JToken?>(null) : AnswerAsync(use, () => KnowFlag(name)?.DeepClone());
        }

        private JToken? KnowFlag(string name)
        {
            JToken? value = flags?[name];
            Know((name, IsFlag: true), value == null ? "" : Json.Write(value));
            return value;
        }

        // It starts under the gate.
        private async Task AskForFlagsAsync(InUse use, long now)
        {
            int request = use.Begin(now);
            Reply reply = await AskForAnswersAsync(Array.Empty<string>());
            outbox.Guarded(() =>
            {
                if (request != use.Requests)
                {
                    return;
                }
                // The answer leaves them out if there are none.
                JObject? answers = reply.Answer?["assignments"] == null ? null : reply.Answer["flags"] as JObject ?? new JObject();
                use.Settle(answered: answers != null);
                flags = answers ?? flags;
                Remember();
                foreach ((string name, _) in known.Keys.Where(about => about.IsFlag).ToArray())
                {
                    KnowFlag(name);
                }
            });
        }
    }
}
