import kozyri


class Playing(kozyri.Ppo):
    def setup(self):
        self.env = kozyri.batch_env("kryt", num_envs=2, seed=0)
        self.step = self.env.reset()

    def after_batch(self):
        self.step = self.env.step(self.step.action_mask.argmax(axis=1))
        self.log("seen", float(self.step.observation.sum()))
