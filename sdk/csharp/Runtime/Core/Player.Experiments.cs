#nullable enable
using System.Collections.Generic;
using System.Threading.Tasks;
using Newtonsoft.Json.Linq;

namespace Questlog
{
    public sealed partial class Player
    {
        private readonly Dictionary<string, InUse> experiments = new Dictionary<string, InUse>();

        /// <summary>Returns a parameter of the player's variant, or the default if there is no such whole number.</summary>
        public Task<int> ParamAsync(string experiment, string name, int fallback) => ParamAsync(experiment, name, fallback, ValueKind.WholeNumber);

        /// <summary>Returns a parameter of the player's variant, or the default if there is no such number.</summary>
        public Task<double> ParamAsync(string experiment, string name, double fallback) => ParamAsync(experiment, name, fallback, ValueKind.Number);

        /// <summary>Returns a parameter of the player's variant, or the default if there is no such boolean.</summary>
        public Task<bool> ParamAsync(string experiment, string name, bool fallback) => ParamAsync(experiment, name, fallback, ValueKind.Boolean);

        /// <summary>Returns a parameter of the player's variant, or the default if there is no such text.</summary>
        public Task<string> ParamAsync(string experiment, string name, string fallback) => ParamAsync(experiment, name, fallback, ValueKind.Text);

        private async Task<T> ParamAsync<T>(string experiment, string name, T fallback, ValueKind<T> kind)
        {
            Assignment? assignment = await AssignmentAsync(experiment);
            if (name != null && assignment?.Params[name] is JToken value && kind.Fits(value))
            {
                return kind.Read(value);
            }
            if (assignment != null)
            {
                outbox.Report($"variant {assignment.Variant} of {experiment} has no {kind.Name} named {name}");
            }
            return fallback;
        }

        /// <summary>
        /// Enrols the player, if they are due, and returns what they are served. It is asked for again when their session, id
        /// or context has changed, and every few minutes. Offline it is the last answer that this device had, or null.
        /// </summary>
        public Task<Assignment?> AssignmentAsync(string experiment)
        {
            InUse? use = null;
            outbox.Guarded(() =>
            {
                long now = session.Touch();
                if (!outbox.Consent)
                {
                    return;
                }
                if (!experiments.TryGetValue(experiment, out use))
                {
                    use = experiments[experiment] = new InUse();
                }
                if (use.Question != Question() || (use.IsStale(now) && !IsSettled(experiment)))
                {
                    use.Question = Question();
                    use.Asked = AskForAssignmentAsync(experiment, use, now);
                }
            });
            return use == null ? Task.FromResult<Assignment?>(null) : AnswerAsync(use, () => HeldAssignment(experiment));
        }

        private Assignment? HeldAssignment(string experiment) => assignments[experiment] is JObject json ? new Assignment(json) : null;

        /// <summary>Asking again cannot enrol a player who has such an answer, so it may be done while the game is not looking.</summary>
        private bool IsSettled(string experiment) =>
            HeldAssignment(experiment) is Assignment held && (held.Enrolled || held.Reason is "winner" or "rollout" or "override");

        // It starts under the gate.
        private async Task AskForAssignmentAsync(string experiment, InUse use, long now)
        {
            int request = use.Begin(now);
            // A variant that crashes the game must still count, so the word that it arrived goes ahead of it.
            bool wasMissed = missed.Remove(experiment);
            if (wasMissed)
            {
                session.Note(now, "assignment_received", new JObject { ["experiment"] = experiment });
                serverIsBehind = true;
                Remember();
                await outbox.SaveAsync();
            }
            Reply reply = await AskForAnswersAsync(new[] { experiment });
            outbox.Guarded(() =>
            {
                if (request != use.Requests)
                {
                    return;
                }
                JObject? answers = reply.Status == 404 ? new JObject() : reply.Answer?["assignments"] as JObject;
                use.Settle(answered: answers != null);
                if (answers != null)
                {
                    assignments.Remove(experiment);
                    assignments.Merge(answers);
                }
                else if (wasMissed || (!IsSettled(experiment) && (reply.Answer != null || reply.IsTemporary)))
                {
                    session.Note(now + 1, "assignment_missed", new JObject { ["experiment"] = experiment });
                    missed.Add(experiment);
                }
                Remember();
                Know((experiment, IsFlag: false), HeldAssignment(experiment) is Assignment held ? Json.Write(new JArray(held.Variant, held.Params)) : "");
            });
        }
    }
}
