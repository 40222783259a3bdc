#nullable enable
using System;
using Newtonsoft.Json.Linq;

namespace Questlog
{
    /// <summary>A type that a game may ask for a parameter or a flag in.</summary>
    internal sealed class ValueKind<T>
    {
        public ValueKind(string name, Func<JToken, bool> fits, Func<JToken, T> read) => (Name, Fits, Read) = (name, fits, read);

        public string Name { get; }

        public Func<JToken, bool> Fits { get; }

        public Func<JToken, T> Read { get; }
    }

    internal static class ValueKind
    {
        public static readonly ValueKind<int> WholeNumber =
            new ValueKind<int>("whole number", value => Json.IsNumber(value) && (double)value == (int)(double)value, value => (int)value);

        public static readonly ValueKind<double> Number = new ValueKind<double>("number", Json.IsNumber, value => (double)value);

        public static readonly ValueKind<bool> Boolean = new ValueKind<bool>("boolean", value => value.Type == JTokenType.Boolean, value => (bool)value);

        public static readonly ValueKind<string> Text = new ValueKind<string>("string", value => value.Type == JTokenType.String, Json.Text);
    }
}
