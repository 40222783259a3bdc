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

        public QuestlogClient? Client { get; set; }

#if UNITY_WEBGL && !UNITY_EDITOR
        public bool CanGzip => false;

        public Task<T> Background<T>(Func<T> work) => EachFrame<T>(done => done.TrySetResult(work()));

        // A page is never paused, and gets no further frame once it is hidden.
        private void OnApplicationFocus(bool focused)
        {
            OnApplicationPause(!focused);
            Update();
        }
#else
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
            UnityWebRequest? request = null;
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

        private static UnityWebRequest Send(string url, IReadOnlyDictionary<string, string> headers, byte[] body)
        {
            var request = new UnityWebRequest(url, "POST", new DownloadHandlerBuffer(), new UploadHandlerRaw(body)) { redirectLimit = 0 };
            foreach (KeyValuePair<string, string> header in headers)
            {
                request.SetRequestHeader(header.Key, header.Value);
            }
            request.SendWebRequest();
            return request;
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
