#nullable enable
using System;
using System.Collections.Generic;
using System.Linq;
using System.Threading;
using System.Threading.Tasks;
using Newtonsoft.Json.Linq;

namespace Questlog
{
    public sealed partial class Player
    {
        /// <summary>Each answer as the game was last given it or told of it.</summary>
        private readonly Dictionary<(string Name, bool IsFlag), string> known = new Dictionary<(string Name, bool IsFlag), string>();

        /// <summary>
        /// Is told the name of an experiment or a flag whose answer is no longer the one that the game
        /// was given. In Unity that is on the main thread.
        /// </summary>
        public event Action<string>? Changed;

        /// <summary>Is equal for two moments at which the server would be told the same of the player.</summary>
        private string Question() => Json.Write(new JArray(Id, session.Id ?? "", context.DeepClone()));

        private IEnumerable<InUse> Uses => flagsInUse == null ? experiments.Values : experiments.Values.Append(flagsInUse);

        /// <summary>Asks again, while the game goes on, for the answers that have grown old.</summary>
        private void RefreshAnswers(long now)
        {
            foreach (KeyValuePair<string, InUse> entry in experiments.Where(entry => entry.Value.IsStale(now) && IsSettled(entry.Key)).ToArray())
            {
                _ = AskForAssignmentAsync(entry.Key, entry.Value, now);
            }
            if (flagsInUse?.IsStale(now) == true)
            {
                _ = AskForFlagsAsync(flagsInUse, now);
            }
        }

        /// <summary>With no experiments, it asks for the flags.</summary>
        private Task<Reply> AskForAnswersAsync(IEnumerable<string> names)
        {
            var request = new JObject { ["experiments"] = Json.List(names) };
            outbox.Guarded(() => request["context"] = context.DeepClone());
            return AskAsync("/v1/assignments", request, outbox.Options.Timeout);
        }

        /// <summary>Waits for the game's latest request, which another may replace meanwhile, and reads the answer under the gate.</summary>
        private async Task<T> AnswerAsync<T>(InUse use, Func<T> read)
        {
            while (true)
            {
                Task asked;
                lock (outbox.Gate)
                {
                    asked = use.Asked;
                    if (asked.IsCompleted)
                    {
                        return read();
                    }
                }
                await asked;
            }
        }

        /// <summary>Notes an answer, which is empty for none, and tells the game if it had another.</summary>
        private void Know((string Name, bool IsFlag) about, string answer)
        {
            if (known.TryGetValue(about, out string? old) && old != answer)
            {
                _ = TellAsync(about.Name);
            }
            known[about] = answer;
        }

        // The delay takes the call out of the gate.
        private async Task TellAsync(string name)
        {
            await outbox.Platform.Delay(TimeSpan.FromMilliseconds(10), CancellationToken.None);
            try
            {
                Changed?.Invoke(name);
            }
            catch (Exception error)
            {
                outbox.Report("a handler of Changed threw: " + error.Message);
            }
        }

        /// <summary>Lets go of all that was served, as when another person takes over.</summary>
        private void ForgetAnswers()
        {
            assignments = new JObject();
            missed.Clear();
            changes++;
            prefetched.Clear();
            foreach (InUse use in Uses)
            {
                use.Requests++;
            }
            experiments.Clear();
            (flags, flagsInUse) = (null, null);
            foreach ((string, bool) about in known.Keys.ToArray())
            {
                Know(about, "");
            }
            known.Clear();
        }
    }
}
