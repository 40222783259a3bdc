#nullable enable
using System;
using System.Collections.Generic;
using System.Threading;
using System.Threading.Tasks;

namespace Questlog
{
    /// <summary>All that the client needs of threads, timers and the network, none of which WebGL has in their usual form.</summary>
    public interface IPlatform
    {
        /// <summary>Whether <see cref="System.IO.Compression.GZipStream"/> may be used.</summary>
        bool CanGzip { get; }

        /// <summary>Completes after a time, or as cancelled.</summary>
        Task Delay(TimeSpan time, CancellationToken cancel);

        /// <summary>Does work away from the game's thread, if there is another, and never before returning.</summary>
        Task<T> Background<T>(Func<T> work);

        /// <summary>Posts a body and follows no redirect. It may throw if there is no answer.</summary>
        Task<HttpAnswer> PostAsync(string url, IReadOnlyDictionary<string, string> headers, byte[] body, CancellationToken cancel);

        /// <summary>Begins a post that needs no further frame to go out, and blocks for up to a time, where that is possible, until it has.</summary>
        void PostAndWait(string url, IReadOnlyDictionary<string, string> headers, byte[] body, TimeSpan time);
    }

    /// <summary>What a server answered.</summary>
    public sealed class HttpAnswer
    {
        /// <summary>The HTTP status, or 0 if there was no answer.</summary>
        public int Status { get; set; }

        /// <summary>The body, or why there was no answer.</summary>
        public string Text { get; set; } = "";

        /// <summary>The header Retry-After, if there was one.</summary>
        public string? RetryAfter { get; set; }
    }

    /// <summary>Keeps named texts from one run to the next. It is called through <see cref="IPlatform.Background"/>, one call at a time.</summary>
    public interface IStorage
    {
        /// <summary>Returns names that Read and Remove take. Those of queued events must be as they were written.</summary>
        IReadOnlyList<string> List();

        /// <summary>Returns a text, or null if there is none.</summary>
        string? Read(string name);

        /// <summary>Stores all of the text or, after a crash, none of it.</summary>
        void Write(string name, string text);

        /// <summary>Removes a text, if it is there.</summary>
        void Remove(string name);
    }
}
