#nullable enable
using Newtonsoft.Json.Linq;

namespace Questlog
{
    /// <summary>What a player is served in an experiment. One who is not enrolled gets the control or the winner.</summary>
    public sealed class Assignment
    {
        internal Assignment(JObject json)
        {
            Variant = Json.Text(json["variant"]);
            Params = json["params"]?.DeepClone() as JObject ?? new JObject();
            Enrolled = JToken.DeepEquals(json["enrolled"], new JValue(true));
            Reason = Json.Text(json["reason"]);
        }

        /// <summary>The variant's name.</summary>
        public string Variant { get; }

        /// <summary>The variant's parameters.</summary>
        public JObject Params { get; }

        /// <summary>Whether the player counts in the experiment.</summary>
        public bool Enrolled { get; }

        /// <summary>Why they are served this variant.</summary>
        public string Reason { get; }
    }
}
