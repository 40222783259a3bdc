#nullable enable
using System;
using System.Runtime.InteropServices;
using System.Security.Cryptography;
using System.Text;

namespace Questlog
{
    /// <summary>What is particular to the machine that the game runs on.</summary>
    internal static class Device
    {
        /// <summary>Its operating system, or null if that is none that is known.</summary>
        public static string? Platform =>
            Is("WINDOWS") ? "windows" : Is("ANDROID") ? "android" : Is("IOS") ? "ios" : Is("OSX") ? "macos" : Is("LINUX") ? "linux" : Is("BROWSER") ? "web" : null;

        private static bool Is(string system) => RuntimeInformation.IsOSPlatform(OSPlatform.Create(system));

        /// <summary>Returns a new guest's id, with the secret that later proves it to be this device's.</summary>
        public static (string Id, string? Secret) NewGuest()
        {
            using var random = RandomNumberGenerator.Create();
            byte[] bytes = new byte[16];
            random.GetBytes(bytes);
            string secret = Hex(bytes);
            return ("guest-" + Sha256(secret).Substring(0, 32), secret);
        }

        public static string Sha256(string text)
        {
            using SHA256 hash = SHA256.Create();
            return Hex(hash.ComputeHash(Encoding.UTF8.GetBytes(text)));
        }

        private static string Hex(byte[] bytes) => BitConverter.ToString(bytes).Replace("-", "").ToLowerInvariant();
    }
}
