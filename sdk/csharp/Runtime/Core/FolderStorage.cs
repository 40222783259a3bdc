#nullable enable
using System;
using System.Collections.Generic;
using System.IO;
using System.Linq;
using System.Text;

namespace Questlog
{
    /// <summary>Keeps each text in a file.</summary>
    internal sealed class FolderStorage : IStorage
    {
        private readonly string directory;

        public FolderStorage(string directory) => this.directory = directory;

        public IReadOnlyList<string> List() =>
            Directory.Exists(directory) ? new DirectoryInfo(directory).GetFiles("v1-*").Select(file => file.Name).ToArray() : Array.Empty<string>();

        public string? Read(string name) => File.Exists(PathOf(name)) ? File.ReadAllText(PathOf(name)) : null;

        public void Remove(string name) => File.Delete(PathOf(name));

        public void Write(string name, string text)
        {
            // A crash may leave the partial file. One of events is then read as far as it is whole.
            string path = PathOf(name), partial = path + ".partial";
            Directory.CreateDirectory(directory);
            using (FileStream file = File.Create(partial))
            {
                byte[] bytes = Encoding.UTF8.GetBytes(text);
                file.Write(bytes, 0, bytes.Length);
                file.Flush(flushToDisk: true);
            }
            if (File.Exists(path))
            {
                File.Replace(partial, path, null);
            }
            else
            {
                File.Move(partial, path);
            }
        }

        // A player's id may hold anything, and differ from another only in case.
        private string PathOf(string name)
        {
            if (name.Length > 100 || !name.All(c => (c >= 'a' && c <= 'z') || (c >= '0' && c <= '9') || c == '-' || c == '.'))
            {
                name = "v1-" + Device.Sha256(name);
            }
            return Path.Combine(directory, name);
        }
    }
}
