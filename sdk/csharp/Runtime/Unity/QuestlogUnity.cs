#nullable enable
using System.IO;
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
#if UNITY_WEBGL && !UNITY_EDITOR
            options.Storage ??= new PlayerPrefsStorage();
            options.MaxQueueBytes = System.Math.Min(options.MaxQueueBytes, PlayerPrefsStorage.MaxQueueBytes);
#else
            options.Directory = Path.Combine(Application.persistentDataPath, options.Directory);
#endif
            return platform.Client = new QuestlogClient(options);
        }
    }
}
