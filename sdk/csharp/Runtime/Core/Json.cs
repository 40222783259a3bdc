#nullable enable
using System.Collections.Generic;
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
            using var text = new StringWriter(System.Globalization.CultureInfo.InvariantCulture);
            using var writer = new JsonTextWriter(text);
            token.WriteTo(writer);
            return text.ToString();
        }

        public static string Text(JToken? token) => token?.Type == JTokenType.String ? (string)token! : "";

        public static IEnumerable<JToken> Items(JToken? token) => token as JArray ?? Enumerable.Empty<JToken>();

        public static JToken List(IEnumerable<string>? items) =>
            items == null ? JValue.CreateNull() : (JToken)new JArray(items.Select(item => new JValue(item)));
    }
}
