#nullable enable
using System;
using System.Collections.Generic;
using System.Globalization;
using System.IO;
using System.Linq;
using Newtonsoft.Json;
using Newtonsoft.Json.Linq;

namespace Questlog
{
    /// <summary>Reads and writes JSON as trees. Newtonsoft's serializer is never used, as it needs reflection that IL2CPP strips.</summary>
    internal static class Json
    {
        /// <summary>Returns the object in a text, or null if it holds none.</summary>
        public static JObject? Parse(string? text)
        {
            try
            {
                using var reader = new JsonTextReader(new StringReader(text ?? "")) { DateParseHandling = DateParseHandling.None };
                return JObject.Load(reader);
            }
            catch (JsonException)
            {
                return null;
            }
        }

        public static string Write(JToken token)
        {
            using var text = new StringWriter(CultureInfo.InvariantCulture);
            using var writer = new JsonTextWriter(text);
            token.WriteTo(writer);
            return text.ToString();
        }

        public static JObject WithoutNulls(JObject json) => new JObject(json.Properties().Where(member => Write(member.Value) != "null"));

        public static string Text(JToken? token) => token?.Type == JTokenType.String ? (string)token! : "";

        public static Dictionary<string, string> Texts(JToken? token) =>
            (token as JObject ?? new JObject()).Properties().ToDictionary(member => member.Name, member => Text(member.Value));

        public static bool IsNumber(JToken token) => token.Type == JTokenType.Integer || token.Type == JTokenType.Float;

        public static double Number(JToken? token) => token != null && IsNumber(token) ? (double)token : 0;

        public static DateTimeOffset? Time(JToken? token) =>
            DateTimeOffset.TryParse(Text(token), CultureInfo.InvariantCulture, DateTimeStyles.None, out DateTimeOffset time) ? time : (DateTimeOffset?)null;

        public static IEnumerable<JToken> Items(JToken? token) => token as JArray ?? Enumerable.Empty<JToken>();

        public static JToken List(IEnumerable<string>? items) =>
            items == null ? JValue.CreateNull() : (JToken)new JArray(items.Select(item => new JValue(item)));
    }
}
