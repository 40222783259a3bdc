#nullable enable
using System;
using System.Collections.Generic;
using System.Threading;
using System.Threading.Tasks;
using UnityEngine;
using UnityEngine.Networking;
using Stopwatch = System.Diagnostics.Stopwatch;

namespace Questlog
{
    /// <summary>Runs timers and requests from Update, as WebGL has no threads, timers or sockets.</summary>
    internal sealed class UnityPlatform : MonoBehaviour, IPlatform
    {
        private readonly Stopwatch uptime = Stopwatch.StartNew();

        // Each job is called once a frame until it returns true.
        private readonly List<Func<bool>> added = new List<Func<bool>>();
        private readonly List<Func<bool>> jobs = new List<Func<bool>>();

        private int mainThread;

        public QuestlogClient? Client { get; set; }

        /// <summary>Is told at once of a setting that keeps every request from being made.</summary>
        public Action<string>? OnBlocked { get; set; }

        private bool IsMainThread => Thread.CurrentThread.ManagedThreadId == mainThread;

        private void Awake() => mainThread = Thread.CurrentThread.ManagedThreadId;

#if UNITY_WEBGL && !UNITY_EDITOR
        // The browser sends a request only once the game's code has returned.
        private static bool CanBlock => false;

        public bool CanGzip => false;

        public Task<T> Background<T>(Func<T> work) => EachFrame<T>(done => done.TrySetResult(work()));

        // A page is never paused, and gets no further frame once it is hidden.
        private void OnApplicationFocus(bool focused) => OnApplicationPause(!focused);
#else
        private static bool CanBlock => true;

        public bool CanGzip => true;

        public Task<T> Background<T>(Func<T> work) => Task.Run(work);
#endif

        public Task Delay(TimeSpan time, CancellationToken cancel)
        {
            TimeSpan due = uptime.Elapsed + time;
            return EachFrame<bool>(done => cancel.IsCancellationRequested ? done.TrySetCanceled() : uptime.Elapsed >= due && done.TrySetResult(true));
        }

        public Task<HttpAnswer> PostAsync(string url, IReadOnlyDictionary<string, string> headers, byte[] body, CancellationToken cancel)
        {
            // Once begun, a request goes on however long the next frame is in coming.
            UnityWebRequest? request = IsMainThread ? Send(url, headers, body) : null;
            return EachFrame<HttpAnswer>(done =>
            {
                request ??= Send(url, headers, body);
                if (!request.isDone && !cancel.IsCancellationRequested)
                {
                    return false;
                }
                bool answered = request.result == UnityWebRequest.Result.Success || request.result == UnityWebRequest.Result.ProtocolError;
                HttpAnswer answer = answered
                    ? new HttpAnswer { Status = (int)request.responseCode, Text = request.downloadHandler.text, RetryAfter = request.GetResponseHeader("Retry-After") }
                    : new HttpAnswer { Text = request.error ?? "the request was cancelled" };
                request.Dispose();
                return done.TrySetResult(answer);
            });
        }

        public void PostAndWait(string url, IReadOnlyDictionary<string, string> headers, byte[] body, TimeSpan time)
        {
            if (!IsMainThread)
            {
                return;
            }
            UnityWebRequest request = Send(url, headers, body);
            for (TimeSpan due = uptime.Elapsed + time; CanBlock && !request.isDone && uptime.Elapsed < due;)
            {
                Thread.Sleep(2);
            }
            _ = EachFrame<bool>(done =>
            {
                if (!request.isDone)
                {
                    return false;
                }
                request.Dispose();
                return done.TrySetResult(true);
            });
        }

        private UnityWebRequest Send(string url, IReadOnlyDictionary<string, string> headers, byte[] body)
        {
            var request = new UnityWebRequest(url, "POST", new DownloadHandlerBuffer(), new UploadHandlerRaw(body)) { redirectLimit = 0 };
            foreach (KeyValuePair<string, string> header in headers)
            {
                request.SetRequestHeader(header.Key, header.Value);
            }
            try
            {
                request.SendWebRequest();
                return request;
            }
            catch (InvalidOperationException) when (url.StartsWith("http://", StringComparison.OrdinalIgnoreCase))
            {
                request.Dispose();
                const string Advice = "Unity refuses a URL that starts with http://. Use https://, or in Player Settings set " +
                    "\"Allow downloads over HTTP\" (insecureHttpOption) to allow it";
                OnBlocked?.Invoke(Advice);
                OnBlocked = null;
                throw new InvalidOperationException(Advice);
            }
        }

        private Task<T> EachFrame<T>(Func<TaskCompletionSource<T>, bool> step)
        {
            var done = new TaskCompletionSource<T>();
            lock (added)
            {
                added.Add(() =>
                {
                    try
                    {
                        return step(done);
                    }
                    catch (Exception error)
                    {
                        done.TrySetException(error);
                        return true;
                    }
                });
            }
            return done.Task;
        }

        private void Update()
        {
            lock (added)
            {
                jobs.AddRange(added);
                added.Clear();
            }
            jobs.RemoveAll(job => job());
        }

        private void OnApplicationPause(bool paused)
        {
            if (paused)
            {
                Client?.Suspend();
            }
            else
            {
                Client?.Resume();
            }
        }

        private void OnApplicationQuit() => Client?.Dispose();
    }
}
