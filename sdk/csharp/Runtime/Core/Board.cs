#nullable enable
using System;
using System.Collections.Generic;
using System.Linq;
using Newtonsoft.Json.Linq;

namespace Questlog
{
    /// <summary>One quest on a board.</summary>
    public sealed class Quest
    {
        /// <summary>Its id in the catalog.</summary>
        public string Id { get; set; } = "";

        /// <summary>Its type, such as kill or build.</summary>
        public string Type { get; set; } = "";

        /// <summary>Its title in the catalog.</summary>
        public string Title { get; set; } = "";

        /// <summary>The catalog's tags.NAME columns.</summary>
        public IReadOnlyDictionary<string, string> Tags { get; set; } = new Dictionary<string, string>();

        /// <summary>What it pays. An amount is 0 if the catalog gives none.</summary>
        public IReadOnlyList<(string Item, double Amount)> Rewards { get; set; } = Array.Empty<(string, double)>();

        /// <summary>The catalog's data.NAME columns.</summary>
        public IReadOnlyDictionary<string, string> Data { get; set; } = new Dictionary<string, string>();

        /// <summary>The chance that it had of being on the board, or 0 if that is not known.</summary>
        public double Propensity { get; set; }

        internal static Quest From(JObject json) => new Quest
        {
            Id = Json.Text(json["id"]),
            Type = Json.Text(json["type"]),
            Title = Json.Text(json["title"]),
            Tags = Json.Texts(json["tags"]),
            Rewards = Json.Items(json["rewards"]).OfType<JObject>()
                .Select(reward => (Json.Text(reward["item"]), Json.Number(reward["amount"]))).ToArray(),
            Data = Json.Texts(json["data"]),
            Propensity = Json.Number(json["propensity"]),
        };
    }

    /// <summary>The quests to show a player.</summary>
    public sealed class Board
    {
        internal Board(string proposal, IReadOnlyList<Quest> quests, bool isFallback)
        {
            Proposal = proposal;
            Quests = quests;
            IsFallback = isFallback;
        }

        /// <summary>The board's id.</summary>
        public string Proposal { get; }

        /// <summary>The quests, in order. There may be none.</summary>
        public IReadOnlyList<Quest> Quests { get; }

        /// <summary>For a board with a refresh, when a request stops getting this one.</summary>
        public DateTimeOffset? RefreshesAt { get; internal set; }

        /// <summary>Whether they were drawn from the request's <see cref="BoardRequest.Fallback"/>.</summary>
        public bool IsFallback { get; }
    }

    /// <summary>What a board should be like. Every property is optional.</summary>
    public sealed class BoardRequest
    {
        /// <summary>The board's name in the config.</summary>
        public string? Board { get; set; }

        /// <summary>Adds to the player's context.</summary>
        public JObject? Context { get; set; }

        /// <summary>Reward items that the player is after.</summary>
        public IReadOnlyList<string>? Goals { get; set; }

        /// <summary>The only quests that may be shown.</summary>
        public IReadOnlyList<string>? Eligible { get; set; }

        /// <summary>Quests that may not.</summary>
        public IReadOnlyList<string>? Exclude { get; set; }

        /// <summary>Quests to draw from at random if Questlog cannot be reached.</summary>
        public IReadOnlyList<Quest> Fallback { get; set; } = Array.Empty<Quest>();

        /// <summary>How many of them to draw.</summary>
        public int FallbackSize { get; set; } = 3;
    }
}
