#nullable enable
using System;
using System.IO;
using System.Threading.Tasks;
using Ink.Runtime;
using Questlog;

/// <summary>Usage: InkGame URL KEY FOLDER STORY. Plays examples/harbour.ink twice, with jumps, flows, undo and a saved game.</summary>
internal static class InkGame
{
    private static async Task Main(string[] args)
    {
        using var client = new QuestlogClient(new QuestlogOptions { Url = args[0], Key = args[1], Directory = args[2] });
        Player player = await client.PlayerAsync();
        (Story, InkLog) Launch()
        {
            var launched = new Story(File.ReadAllText(args[3]));
            launched.BindExternalFunction("has_key", () => (object)false, true);
            return (launched, new InkLog(player, launched, "harbour"));
        }
        (Story story, InkLog log) = Launch();
        void Start(string path, params object[] arguments)
        {
            story.ChoosePathString(path, true, arguments);
            story.ContinueMaximally();
        }
        void Choose(string text)
        {
            story.ChooseChoiceIndex(story.currentChoices.FindIndex(choice => choice.text == text));
            story.ContinueMaximally();
        }

        story.variablesState["gold"] = 12;
        Start("smith");
        string undo = log.Save();
        Choose("Pocket a nail");
        log.Load(undo);
        Choose("Buy a knife");
        undo = story.state.ToJson(); // the game's own undo
        Choose("Nod and leave");
        story.state.LoadJson(undo);
        Choose("Work the bellows");
        story.SwitchFlow("street");
        Start("beggar", "cold");
        string saved = log.Save();
        Choose("Lift his bowl");

        (story, log) = Launch();
        log.Load(saved);
        Choose("Share your bread");
        story.SwitchToDefaultFlow();
        Start("smith");
        Choose("Work the bellows");
        Start("guard");
        Choose("Name the smith");
        Choose("Fill them in");

        story.ResetState();
        story.state.storySeed = -1; // a reset draws one, which may by chance be the last
        Start("guard");
        Choose("Turn back");
        Environment.ExitCode = await client.FlushAsync() ? 0 : 1;
    }
}
