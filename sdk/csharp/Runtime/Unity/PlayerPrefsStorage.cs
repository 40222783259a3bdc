#nullable enable
#if UNITY_WEBGL && !UNITY_EDITOR
using System;
using System.Collections.Generic;
using System.Linq;
using UnityEngine;

namespace Questlog
{
    /// <summary>Keeps texts in PlayerPrefs, which WebGL stores in the browser. It cannot list its keys, so one key lists the others.</summary>
    internal sealed class PlayerPrefsStorage : IStorage
    {
        /// <summary>PlayerPrefs holds 1 MB there, some of which is the game's.</summary>
        public const int MaxQueueBytes = 256 << 10;

        private const string Index = "questlog";

        public IReadOnlyList<string> List() => PlayerPrefs.GetString(Index).Split(new[] { '\n' }, StringSplitOptions.RemoveEmptyEntries);

        public string? Read(string name) => PlayerPrefs.HasKey(Key(name)) ? PlayerPrefs.GetString(Key(name)) : null;

        public void Write(string name, string text)
        {
            PlayerPrefs.SetString(Key(name), text);
            Save(List().Union(new[] { name }));
        }

        public void Remove(string name)
        {
            PlayerPrefs.DeleteKey(Key(name));
            Save(List().Where(other => other != name));
        }

        private static string Key(string name) => Index + " " + name;

        private static void Save(IEnumerable<string> names)
        {
            PlayerPrefs.SetString(Index, string.Join("\n", names));
            PlayerPrefs.Save();
        }
    }
}
#endif
