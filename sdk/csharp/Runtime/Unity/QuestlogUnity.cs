#nullable enable
using System.IO;
using System.Linq;
using Newtonsoft.Json.Linq;
using UnityEngine;

namespace Questlog
{
    /// <summary>Makes a client that follows the life of a Unity game.</summary>
    public static class QuestlogUnity
    {
        /// <summary>Call it once, on the main thread. Sessions end when the game is paused or quits.</summary>
        public static QuestlogClient Create(QuestlogOptions options)
        {
            var host = new GameObject("Questlog");
            Object.DontDestroyOnLoad(host);
            UnityPlatform platform = host.AddComponent<UnityPlatform>();
            options.Platform = platform;
            options.OnError ??= message => Debug.LogWarning("Questlog: " + message);
            platform.OnBlocked = options.OnError;
            JObject context = DeviceContext();
            context.Merge(options.Context ?? new JObject());
            options.Context = context;
#if UNITY_WEBGL && !UNITY_EDITOR
            options.Storage ??= new PlayerPrefsStorage();
            options.MaxQueueBytes = System.Math.Min(options.MaxQueueBytes, PlayerPrefsStorage.MaxQueueBytes);
#else
            options.Directory = Path.Combine(Application.persistentDataPath, options.Directory);
#endif
            return platform.Client = new QuestlogClient(options);
        }

        // By name, since each version of Unity has other platforms.
        private static readonly (string Start, string Name)[] Platforms =
        {
            ("iphone", "ios"), ("osx", "macos"), ("windows", "windows"), ("wsa", "windows"), ("linux", "linux"), ("webgl", "web"),
        };

        /// <summary>A dedicated server's players are on other machines.</summary>
        private static JObject DeviceContext()
        {
            string name = Application.platform.ToString().ToLowerInvariant();
            if (name.EndsWith("server", System.StringComparison.Ordinal))
            {
                return new JObject();
            }
            return new JObject
            {
                ["platform"] = Platforms.FirstOrDefault(known => name.StartsWith(known.Start, System.StringComparison.Ordinal)).Name ?? name,
                ["version"] = Application.version,
            };
        }
    }
}
