#nullable enable
using System;
using System.Collections.Generic;
using System.Threading.Tasks;
using Newtonsoft.Json.Linq;

namespace Questlog
{
    public sealed partial class Player
    {
        private readonly Dictionary<string, Task<Assignment?>> served = new Dictionary<string, Task<Assignment?>>();

        /// <summary>Returns a parameter of the player's variant, or the default if there is no such whole number.</summary>
        public Task<int> ParamAsync(string experiment, string name, int fallback) =>
            ParamAsync(experiment, name, fallback, "whole number", value => Json.IsNumber(value) && (double)value == (int)(double)value, value => (int)value);

        /// <summary>Returns a parameter of the player's variant, or the default if there is no such number.</summary>
        public Task<double> ParamAsync(string experiment, string name, double fallback) =>
            ParamAsync(experiment, name, fallback, "number", Json.IsNumber, value => (double)value);

        /// <summary>Returns a parameter of the player's variant, or the default if there is no such boolean.</summary>
        public Task<bool> ParamAsync(string experiment, string name, bool fallback) =>
            ParamAsync(experiment, name, fallback, "boolean", value => value.Type == JTokenType.Boolean, value => (bool)value);

        /// <summary>Returns a parameter of the player's variant, or the default if there is no such text.</summary>
        public Task<string> ParamAsync(string experiment, string name, string fallback) =>
            ParamAsync(experiment, name, fallback, "string", value => value.Type == JTokenType.String, Json.Text);

        private async Task<T> ParamAsync<T>(string experiment, string name, T fallback, string kind, Func<JToken, bool> fits, Func<JToken, T> read)
        {
            Assignment? assignment = await AssignmentAsync(experiment);
            if (name != null && assignment?.Params[name] is JToken value && fits(value))
            {
                return read(value);
            }
            if (assignment != null)
            {
                outbox.Report($"variant {assignment.Variant} of {experiment} has no {kind} named {name}");
            }
            return fallback;
        }

        /// <summary>
        /// Enrols the player, if they are due, and returns what they are served. The answer holds for the session.
        /// Offline it is the last one that this device had, or null.
        /// </summary>
        public Task<Assignment?> AssignmentAsync(string experiment)
        {
            Task<Assignment?>? answer = null;
            outbox.Guarded(() =>
            {
                session.Touch();
                if (outbox.Consent && !served.TryGetValue(experiment, out answer))
                {
                    answer = served[experiment] = AskForAssignmentAsync(experiment, assignments);
                }
            });
            return answer ?? Task.FromResult<Assignment?>(null);
        }

        private async Task<Assignment?> AskForAssignmentAsync(string experiment, JObject cache)
        {
            var request = new JObject { ["context"] = context.DeepClone(), ["experiments"] = Json.List(new[] { experiment }) };
            Reply reply = await AskAsync("/v1/assignments", request, outbox.Options.Timeout);
            lock (outbox.Gate)
            {
                var answers = reply.Answer?["assignments"] as JObject;
                if (answers != null || reply.Status == 404)
                {
                    cache[experiment] = answers?[experiment];
                    Remember();
                }
                return cache[experiment] is JObject json ? new Assignment(json) : null;
            }
        }
    }
}
